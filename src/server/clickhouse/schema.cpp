#include "server/clickhouse/schema.h"

#include <algorithm>

namespace hotprobe::server::clickhouse {
namespace {

std::string engine_of(const Address& address, const Table& table) {
  if (address.cluster.empty()) return fmt::format("ReplacingMergeTree({})", table.version_column);
  return fmt::format(
      "ReplicatedReplacingMergeTree('/clickhouse/hotprobe/{}/{{shard}}/{}', '{{replica}}'{}{})",
      address.database, table.name, table.version_column.empty() ? "" : ", ", table.version_column);
}

}  // namespace

uint32_t hour_of(int64_t time_s) {
  return static_cast<uint32_t>(std::clamp<int64_t>(time_s / kHourSeconds, 0, UINT32_MAX));
}

uint32_t day_of(int64_t time_s) {
  return hour_of(time_s) / 24;
}

std::string saturating_sum(std::string_view column) {
  return fmt::format("toInt64(if(sum(toFloat64({0})) < 9.223372e18, sum({0}), toInt64({1})))", column,
                     INT64_MAX);
}

std::string local_name(const Address& address, const Table& table) {
  return fmt::format("`{}`.{}", address.database, table.name);
}

std::string shared_name(const Address& address, const Table& table) {
  return local_name(address, table) + (address.cluster.empty() ? "" : "_all");
}

std::vector<std::string> create_statements(const Address& address, bool modern) {
  std::vector<std::string> statements{fmt::format("CREATE DATABASE IF NOT EXISTS `{}`", address.database)};
  // By default ClickHouse answers an insert before the disk has it.
  const std::string_view syncing =
      modern ? ", fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1" : "";
  for (const Table* table : kTables) {
    statements.push_back(
        fmt::format("CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = {} PARTITION BY day ORDER BY ({}) "
                    "SETTINGS index_granularity = {}{}",
                    local_name(address, *table), table->columns, engine_of(address, *table), table->order,
                    table->rows_per_granule, syncing));
    if (address.cluster.empty()) continue;
    statements.push_back(
        fmt::format("CREATE TABLE IF NOT EXISTS {} ({}) ENGINE = Distributed('{}', '{}', '{}', {})",
                    shared_name(address, *table), table->columns, address.cluster, address.database,
                    table->name, table->shard_key));
  }
  return statements;
}

}  // namespace hotprobe::server::clickhouse
