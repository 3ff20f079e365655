// The queries of Store, on one snapshot of the database.
#pragma once

#include "server/sqlite/dictionary.h"
#include "server/sqlite/rollups.h"

namespace hotprobe::server::sqlite {

class Reader {
 public:
  Reader(Database& database, const Selector& selector, const QueryLimits& limits)
      : database_(database), selector_(selector), limits_(limits) {}

  Result<> each_series(const Store::SeriesHandler& handle);
  Result<std::vector<Point>> chart(int64_t step_s);
  Result<profile::Recording> totals(std::optional<profile::Event> event);
  Result<profile::Recording> totals_by_step(std::optional<profile::Event> event, int64_t step_s);
  Result<Store::Places> find_trace(uint32_t key);
  Result<> timelines(const Store::TimelineHandler& handle);

 private:
  struct Part {
    int64_t id = 0;
    std::string service;
    std::vector<RangeReader> ranges;  // of the whole part, or of each series that is selected
  };
  Result<std::vector<Part>> parts();
  Result<std::vector<Part>> selected_parts();
  Result<> series_of_service(std::span<const Part> parts, const Store::SeriesHandler& handle);
  Result<Dictionary> load_dictionary(int64_t part);
  Result<std::vector<profile::Process>> processes(int64_t list);

  // For memory that is needed only until the next part or service.
  Result<> hold(uint64_t bytes);
  void release();

  Database& database_;
  const Selector& selector_;
  const QueryLimits& limits_;
  uint64_t held_bytes_ = 0;
};

}  // namespace hotprobe::server::sqlite
