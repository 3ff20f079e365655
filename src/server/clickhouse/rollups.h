// Totals by day and service. A query checks each against the profiles that are there, so a late upload or a
// removal needs to tell nobody, and any number of servers may make them.
#pragma once

#include "server/clickhouse/database.h"

namespace hotprobe::server::clickhouse {

// The days that lie wholly in the range and have a roll-up that holds, as "19001,19002".
Result<std::string> find_rollups(Database& database, const Selector& selector, const QueryLimits& limits);

class RollupMaker {
 public:
  explicit RollupMaker(Database& database) : database_(database) {}

  // Makes one that is missing or stale, of a day that is over. Returns whether there are more.
  Result<bool> make_next(int64_t now_s);
  uint64_t pending() const { return pending_; }

 private:
  using Day = std::pair<uint64_t, uint32_t>;  // of a service

  Result<> look_for_stale(int64_t now_s);
  Result<> make(Day day);

  Database& database_;
  std::vector<Day> stale_;
  std::atomic<uint64_t> pending_ = 0;
  std::map<uint32_t, uint64_t> rows_by_day_;  // at the last look
  Deadline next_look_ = Deadline::after(0);
};

}  // namespace hotprobe::server::clickhouse
