#include "server/clickhouse/retention.h"

#include <algorithm>

#include "server/clickhouse/row_binary.h"
#include "server/clickhouse/writer.h"

namespace hotprobe::server::clickhouse {
namespace {

Result<BytesByDay> measure(Node& node, const Address& address) {
  std::string names;
  for (const Table* table : kTables) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", table->name);
  HP_TRY(const std::string rows,
         node.run(fmt::format("SELECT toUInt32(partition) AS day, sum(bytes_on_disk) FROM system.parts "
                              "WHERE database = '{}' AND table IN ({}) AND active GROUP BY day",
                              address.database, names)));
  BytesByDay days;
  HP_CHECK((read_rows<uint32_t, uint64_t>(rows, [&](uint32_t day, uint64_t bytes) { days[day] = bytes; })));
  return days;
}

Result<> drop_day(Node& node, const Address& address, uint32_t day) {
  for (const Table* table : kTables) {
    HP_CHECK(node.run(fmt::format("ALTER TABLE {} DROP PARTITION {}", local_name(address, *table), day)));
  }
  return {};
}

}  // namespace

uint32_t first_kept_day(const BytesByDay& days, int64_t now_s, const Retention& retention) {
  uint32_t first = day_of(retention.keep_from_s);
  uint64_t bytes = 0;
  for (const auto& [day, size] : days) bytes += size;
  for (const auto& [day, size] : days) {
    if (retention.max_bytes == 0 || bytes <= retention.max_bytes || day + kRememberedDays > day_of(now_s))
      break;
    bytes -= size;
    first = std::max(first, day + 1);
  }
  return first;
}

Result<uint64_t> apply_retention(Database& database, int64_t now_s, const Retention& retention) {
  HP_CHECK(database.prepare());
  // A day's stacks are spread over all shards, so the fullest node decides for all.
  uint32_t first_kept = 0;
  std::vector<std::pair<Node*, BytesByDay>> nodes;
  Result<uint64_t> left = 0;
  for (Node* node : database.prepared_nodes()) {
    Result<BytesByDay> days = measure(*node, database.address());
    if (!days) {
      left = Failure(days.error());
      continue;
    }
    first_kept = std::max(first_kept, first_kept_day(*days, now_s, retention));
    nodes.emplace_back(node, std::move(*days));
  }
  if (nodes.empty()) return left;
  left = 0;
  for (const auto& [node, days] : nodes) {
    for (const auto& [day, bytes] : days) {
      if (day < first_kept) HP_CHECK(drop_day(*node, database.address(), day));
      if (day >= first_kept) *left += bytes;
    }
  }
  return left;
}

}  // namespace hotprobe::server::clickhouse
