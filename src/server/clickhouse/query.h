// The questions of Store about one selector. ClickHouse merges; only the sums and their names come back.
#pragma once

#include "server/clickhouse/database.h"
#include "server/clickhouse/dictionary.h"

namespace hotprobe::server::clickhouse {

class Query {
 public:
  Query(Database& database, const Selector& selector, const QueryLimits& limits)
      : database_(database), selector_(selector), limits_(limits) {}

  Result<> each_series(const std::function<Result<>(uint64_t id, Series&& series)>& handle);
  Result<std::vector<Point>> chart(int64_t step_s);
  Result<profile::Recording> totals(std::optional<profile::Event> event, std::optional<int64_t> step_s);
  Result<Store::Places> find_trace(uint32_t key);
  Result<> timelines(const Store::TimelineHandler& handle);

 private:
  std::string service_and_days() const;
  // SELECT `columns` FROM the selected profiles `join` WHERE ... `rest`.
  Result<std::string> select_profiles(std::string_view columns, std::string_view join, std::string_view rest,
                                      std::string_view hours = "1");
  // Rows of a step, a stack, a kind, a weight and a count.
  Result<std::string> select_totals(std::optional<profile::Event> event, std::optional<int64_t> step_s);
  Result<std::string> select_entries(const Table& table, std::string_view columns, std::vector<uint64_t> ids);
  Result<> complete(Dictionary& dictionary, std::span<const uint64_t> stacks,
                    std::span<const uint64_t> texts);
  Result<Dictionary> look_up(std::span<const uint64_t> stacks, std::span<const uint64_t> texts);
  Failure too_many_stacks() const;

  Database& database_;
  const Selector& selector_;
  const QueryLimits& limits_;
};

}  // namespace hotprobe::server::clickhouse
