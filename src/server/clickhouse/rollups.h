// Totals of a service by day and by hour. A query checks each against the profiles that are there, so a late
// upload or a removal needs to tell nobody, and any number of servers may make them.
#pragma once

#include "server/clickhouse/database.h"

namespace hotprobe::server::clickhouse {

// Two conditions in SQL that share a range between them. The first is empty if no roll-up helps.
struct Coverage {
  std::string rollups;
  std::string profiles = "1";
};
Result<Coverage> find_rollups(Database& database, const Selector& selector, const QueryLimits& limits);

class RollupMaker {
 public:
  explicit RollupMaker(Database& database) : database_(database) {}

  // Makes one that is missing or stale, of a time that is over. Returns whether there are more.
  Result<bool> make_next(int64_t now_s);
  uint64_t pending() const { return pending_; }

 private:
  struct Period {
    uint64_t service = 0;
    uint32_t first_hour = 0;
    uint32_t hours = 0;
  };

  Result<> look_for_stale(uint32_t hours, int64_t now_s);
  Result<> make(Period period);

  Database& database_;
  std::vector<Period> stale_;
  std::atomic<uint64_t> pending_ = 0;
  std::map<uint32_t, std::map<uint32_t, uint64_t>> rows_;  // at the last look, by length and first hour
  Deadline next_look_ = Deadline::after(0);
};

}  // namespace hotprobe::server::clickhouse
