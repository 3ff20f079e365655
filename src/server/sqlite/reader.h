// The queries of Store, on one snapshot of the database.
#pragma once

#include "server/sqlite/rollups.h"

namespace hotprobe::server::sqlite {

class Reader {
 public:
  Reader(Database& database, const Selector& selector, const QueryLimits& limits)
      : database_(database), selector_(selector), limits_(limits) {}

  Result<std::vector<Series>> series();
  Result<std::vector<Point>> chart(int64_t step_s);
  Result<profile::Recording> totals(std::optional<profile::Event> event);
  Result<> timelines(const Store::TimelineHandler& handle);

 private:
  struct Part {
    int64_t id = 0;
    std::string service;
    std::vector<RangeReader> ranges;  // of the whole part, or of each series that is selected
  };
  Result<std::vector<Part>> parts();
  Result<std::vector<Part>> selected_parts();
  Result<std::vector<profile::Process>> processes(int64_t list);

  Database& database_;
  const Selector& selector_;
  const QueryLimits& limits_;
};

}  // namespace hotprobe::server::sqlite
