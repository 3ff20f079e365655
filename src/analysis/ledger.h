// What the user's lines cost, by endpoint. Findings take their method, line and figures from here.
#pragma once

#include <array>
#include <map>

#include "analysis/activity.h"
#include "analysis/finding.h"

namespace hotprobe::analysis {

// After each is what its charges have as their subject.
enum class Expense : uint8_t {
  cpu,            // the library's method that was called; compiling is left out
  throwing,       // a part of cpu, like the next two
  database_work,  //
  http_work,      //
  query,          // wall time; the statement
  file_lock,      // wall time; the lock's name
  task_wait,
  lock_wait,
  semaphore_wait,
  connection_wait,
  blocked,           // any other sleep within a request; the method that was called
  thrown,            // the type, also for the next two
  allocated,         //
  large_allocated,   // a part of allocated
  new_native_pages,  //
  new_gc_pages,
};

// The deepest of the user's frames on a stack pays for all below it.
struct Charge {
  Expense cost = Expense::cpu;
  std::string endpoint;
  std::string method;  // empty where no code of the user's is to blame
  std::string file;
  uint32_t line = 0;
  std::string subject;
  std::string partner;  // for cpu the user's method that calls this one; for a file lock its holder
  auto operator<=>(const Charge&) const = default;
};

struct Spent {
  int64_t weight = 0;
  uint64_t samples = 0;
  uint64_t stays = 0;  // of wall time: how often a thread came here
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = 0;
  uint64_t moments = 0;  // a bit for each kMomentNs in which it was seen, round and round
  static constexpr int64_t kMomentNs = 250'000'000;

  Spent& operator+=(const Spent& more);
};

class Ledger {
 public:
  struct Choice {
    Expense cost = Expense::cpu;
    std::optional<std::string> endpoint;
    std::optional<std::string> method;
    std::optional<std::string> subject;
  };
  using Group = std::pair<std::string, Spent>;

  void add(const profile::Recording& chunk, FrameRules rules);

  Spent total(Expense cost) const { return totals_.contains(cost) ? totals_.at(cost) : Spent(); }
  Spent sum(const Choice& choice) const;
  // The heaviest first.
  std::vector<Group> grouped(const Choice& choice, std::string Charge::* by) const;
  // The same for the first group that has a name; an empty one if there is none.
  Group heaviest(const Choice& choice, std::string Charge::* by) const;
  // The heaviest method, with its heaviest line and endpoint.
  Site site_of(Choice choice) const;
  // Of the cpu samples that know their request, how many fell into one; 0 if none does.
  double samples_per_request(const std::string& endpoint) const;

 private:
  void count_requests(const profile::Recording& chunk);
  void each(const Choice& choice, const auto& visit) const;
  std::string endpoint_that_runs(const std::string& method) const;

  std::optional<int64_t> end_ns_;  // of the last chunk
  std::map<Charge, Spent> charges_;
  size_t bytes_ = 0;  // of their texts
  std::map<Expense, Spent> totals_;
  struct Met {
    uint64_t samples = 0;
    uint64_t requests = 0;
  };
  std::map<std::string, Met> met_;  // by endpoint
};

// "Shop.Orders.Load (Orders.cs:12)"
std::string describe_place(std::string_view method, std::string_view file, uint32_t line);
// "at Shop.Orders.Load (Orders.cs:12), in GET /orders"; empty without a line and an endpoint.
std::string describe_site(const Site& site);

}  // namespace hotprobe::analysis
