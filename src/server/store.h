// Where profiles are kept. Every store gives the same answers; the order of rows and of ids is free, because
// the queries put them in order afterwards.
#pragma once

#include <array>
#include <functional>
#include <set>
#include <span>

#include "base/clock.h"
#include "base/result.h"
#include "profile/recording.h"
#include "profile/validate.h"
#include "server/drop_log.h"
#include "server/query_memory.h"

namespace hotprobe::server {

using Digest = std::array<uint8_t, 16>;

// What can be added up over profiles.
struct Sums {
  int64_t profiles = 0;
  int64_t duration_ns = 0;
  int64_t rows = 0;     // entries of Recording::samples: what a timeline costs
  int64_t lost = 0;     // samples
  int64_t partial = 0;  // profiles
  std::array<int64_t, profile::kEventCount> weights{};

  Sums& operator+=(const Sums& other);  // stops at INT64_MAX
  bool operator==(const Sums&) const = default;
};

// One chunk of an upload, checked and prepared. The labels of its samples have become leaf frames, so a store
// need not know of them.
struct Profile {
  Digest id{};         // of the service, the labels and the content
  Digest former_id{};  // under which version 0.1 stored the same bytes; a store must know it by this too
  Digest series_id{};  // of the service and the labels
  std::string service;
  profile::Labels labels;  // none has an empty value
  std::string command;     // of the first process
  // Unix seconds. A profile lies in a range, as a whole, if this does. A recording without a time gets that
  // of its upload, so the same id can come again with another time.
  int64_t time_s = 0;
  Sums sums;
  profile::Recording recording;
  std::vector<uint32_t> trace_keys;  // of trace_ids.h
};

struct Selector {
  std::optional<std::string> service;  // only each_series() and find_trace() are ever asked without one
  profile::Labels labels;              // all must be equal; an empty value matches a label that is absent
  int64_t from_s = 0;
  int64_t to_s = 0;  // exclusive

  bool matches(const profile::Labels& series_labels) const;
};

// One process, as a rule: its pid is among the labels.
struct Series {
  std::string service;
  profile::Labels labels;
  std::string command;  // the greatest, if its profiles differ
  int64_t first_s = 0;  // the least and greatest time_s in the UTC days that the range touches
  int64_t last_s = 0;
  bool operator==(const Series&) const = default;
};

struct Point {
  int64_t time_s = 0;  // a multiple of the step
  Sums sums;
  bool operator==(const Point&) const = default;
};

// A query that would pass one of these fails with too_costly().
struct QueryLimits {
  size_t max_series = 200'000;
  size_t max_stacks = 4'000'000;  // entries of Recording::stacks in an answer
  Deadline deadline = Deadline::after(30 * kSecond);
  QueryMemory* memory = nullptr;  // null for no limit

  Result<> check_time() const;
  // Checks the time too.
  Result<> spend(uint64_t bytes) const;
  void give_back(uint64_t bytes) const;
};

// The error of a query that costs too much, with E2BIG. Any other error of a store means "try later".
Failure too_costly(std::string_view what);

struct Retention {
  int64_t keep_from_s = 0;  // older profiles may go; no query asks for them
  // 0 for no limit. Beyond it the largest services lose their oldest profiles, and one that holds no more
  // than an equal share loses nothing.
  uint64_t max_bytes = 0;
  DropLog* log = nullptr;  // hears of each profile that has gone
};

// add() has one caller at a time, and so has maintain(). Apart from that, all may be called at once.
class Store {
 public:
  virtual ~Store() = default;

  // Returns only once all are durable, and says which were new. No id is in the batch twice. After a failure
  // any of them may come again, in another batch or at another server, and must still count once.
  virtual Result<std::vector<bool>> add(std::span<const Profile* const> batch) = 0;

  // How long an upload should wait for others to share its batch.
  virtual int64_t batch_wait_ns() const { return 0; }

  // Those with first_s < to_s and last_s >= from_s. Each comes once.
  using SeriesHandler = std::function<Result<>(Series&& series)>;
  virtual Result<> each_series(const Selector& selector, const QueryLimits& limits,
                               const SeriesHandler& handle) = 0;
  Result<std::vector<Series>> series(const Selector& selector, const QueryLimits& limits);

  // The profiles in the range, summed by time_s / step_s. A step without profiles has no point.
  virtual Result<std::vector<Point>> chart(const Selector& selector, int64_t step_s,
                                           const QueryLimits& limits) = 0;

  // Fills only frames, stacks and samples: weight and count summed by event, state and stack, without time or
  // thread. Equal frames, stacks or samples may come more than once. With a step they are summed by that too,
  // and have its start as their time.
  virtual Result<profile::Recording> totals(const Selector& selector, std::optional<profile::Event> event,
                                            const QueryLimits& limits, std::optional<int64_t> step_s) = 0;

  // Hands over the recording of each profile in the range. Its frames and stacks may be numbered anew.
  using TimelineHandler = std::function<Result<>(const Digest& id, profile::Recording&& recording)>;
  virtual Result<> timelines(const Selector& selector, const QueryLimits& limits,
                             const TimelineHandler& handle) = 0;

  // The service and time_s of each profile in the range that has this key, whatever its labels. It may give
  // others too.
  using Places = std::set<std::pair<std::string, int64_t>>;
  virtual Result<Places> find_trace(const Selector& selector, uint32_t key, const QueryLimits& limits) = 0;

  // Returns how many profiles went. No query has them afterwards.
  virtual Result<uint64_t> remove(const Selector& selector) = 0;

  // Sign-outs, which every server of the store must honour until their cookies expire.
  virtual Result<> end_session(uint64_t id, int64_t expiry_s) = 0;
  virtual Result<std::set<uint64_t>> ended_sessions(int64_t now_s) = 0;

  // Does a short piece of roll-ups and retention, and returns whether more is due. Else it is called again in
  // a second.
  virtual Result<bool> maintain(int64_t now_s, const Retention& retention) = 0;

  struct Status {
    uint64_t bytes = 0;
    uint64_t pending_rollups = 0;
  };
  // Fails if the store cannot take uploads now. For /readyz and /metrics.
  virtual Result<Status> status() = 0;
};

}  // namespace hotprobe::server
