#include "server/clickhouse/retention.h"

#include <algorithm>

#include "server/clickhouse/row_binary.h"
#include "server/clickhouse/writer.h"

namespace hotprobe::server::clickhouse {
namespace {

// Deleting rows rewrites their parts in the background, and measuring services reads every table.
constexpr int64_t kDeletingNs = 600 * kSecond;
// A statement travels in a URL.
constexpr size_t kServicesInStatement = 400;
constexpr Version kFirstVersionWithDropSetting = 2400;

uint64_t sum_of(const BytesByDay& days, uint32_t first_day = 0) {
  uint64_t sum = 0;
  for (const auto& [day, bytes] : days) sum += day >= first_day ? bytes : 0;
  return sum;
}

// The greatest size to which every service can be cut so that all fit.
uint64_t fair_share(const BytesByService& services, uint64_t max_bytes) {
  std::multiset<uint64_t> sizes;
  for (const auto& [service, days] : services) sizes.insert(sum_of(days));
  size_t left = sizes.size();
  for (const uint64_t size : sizes) {
    if (size > max_bytes / left) return max_bytes / left;
    max_bytes -= size;
    --left;
  }
  return UINT64_MAX;
}

void keep_first_failure(Result<>& outcome, Result<> step) {
  if (outcome) outcome = std::move(step);
}

struct StreamStats {
  std::string name;
  uint64_t profiles = 0;
};

Result<std::map<uint64_t, StreamStats>> take_census(Database& database, uint32_t day) {
  const auto by_service = [&](std::string_view column, const Table& table) {
    return database.select({.sql = fmt::format("SELECT service, {} FROM {} WHERE day = {} GROUP BY service",
                                               column, database.name_of(table), day)});
  };
  std::map<uint64_t, StreamStats> services;
  HP_TRY(const std::string counts, by_service("count()", kProfiles));
  HP_CHECK((read_rows<uint64_t, uint64_t>(
      counts, [&](uint64_t id, uint64_t count) { services[id].profiles = count; })));
  HP_TRY(const std::string names, by_service("any(name)", kSeries));
  HP_CHECK((read_rows<uint64_t, std::string_view>(
      names, [&](uint64_t id, std::string_view name) { services[id].name = name; })));
  return services;
}

}  // namespace

ServicesByDay days_to_drop(const BytesByService& services, int64_t now_s, uint64_t max_bytes) {
  const uint64_t share = fair_share(services, max_bytes);
  ServicesByDay dropped;
  for (const auto& [service, days] : services) {
    uint64_t left = sum_of(days);
    for (const auto& [day, bytes] : days) {
      if (left <= share || day + kRememberedDays > day_of(now_s)) break;
      left -= bytes;
      dropped[day].insert(service);
    }
  }
  return dropped;
}

Result<> Trimmer::apply(int64_t now_s, const Retention& retention) {
  HP_CHECK(database_.prepare());
  HP_TRY(const std::vector<Measured> nodes, measure_nodes());
  BytesByDay days;
  for (const Measured& node : nodes) {
    for (const BytesByDay& table : node.tables) {
      for (const auto& [day, bytes] : table) days[day] += bytes;
    }
  }
  bytes_ = sum_of(days);
  std::erase_if(deleting_, [](const auto& day) { return day.second.passed(); });

  Result<> outcome;
  for (const auto& [day, bytes] : days) {
    if (day < day_of(retention.keep_from_s))
      keep_first_failure(outcome, drop(nodes, day, {}, Drop::age, retention.log));
  }
  if (retention.max_bytes > 0 && next_trim_.passed())
    keep_first_failure(outcome, trim_to_size(nodes, now_s, retention));
  return outcome;
}

Result<std::vector<Trimmer::Measured>> Trimmer::measure_nodes() {
  std::vector<Measured> nodes;
  Result<> outcome;
  for (Node* node : database_.prepared_nodes()) {
    const Result<std::string> rows = node->run(
        fmt::format("SELECT table, toUInt32OrZero(partition) AS day, sum(bytes_on_disk) FROM system.parts "
                    "WHERE database = '{}' AND active GROUP BY table, day",
                    database_.address().database));
    if (!rows) {
      outcome = Failure(rows.error());
      continue;
    }
    Measured& measured = nodes.emplace_back(node);
    HP_CHECK((read_rows<std::string_view, uint32_t, uint64_t>(
        *rows, [&](std::string_view name, uint32_t day, uint64_t bytes) {
          const auto* table = std::ranges::find(kTables, name, &Table::name);
          if (table != kTables.end()) measured.tables[table - kTables.begin()][day] = bytes;
        })));
  }
  if (nodes.empty()) HP_CHECK(outcome);
  return nodes;
}

// ClickHouse knows only the size of a day, which is shared out by the services' rows.
Result<BytesByService> Trimmer::measure_services(const std::vector<Measured>& nodes, uint32_t first_day) {
  BytesByService services;
  for (const auto& [node, tables] : nodes) {
    for (size_t i = 0; i < kTables.size(); ++i) {
      HP_TRY(const std::string rows,
             node->run(fmt::format(
                 "SELECT day, service, toUInt64(sum({})) FROM {} WHERE day >= {} GROUP BY day, service",
                 kTables[i]->row_size, local_name(database_.address(), *kTables[i]), first_day)));
      BytesByDay whole;
      HP_CHECK((read_rows<uint32_t, uint64_t, uint64_t>(
          rows, [&](uint32_t day, uint64_t, uint64_t size) { whole[day] += size; })));
      const BytesByDay& on_disk = tables[i];
      HP_CHECK(
          (read_rows<uint32_t, uint64_t, uint64_t>(rows, [&](uint32_t day, uint64_t service, uint64_t size) {
            const double bytes = on_disk.contains(day) ? static_cast<double>(on_disk.at(day)) : 0;
            services[service][day] +=
                static_cast<uint64_t>(bytes * static_cast<double>(size) / static_cast<double>(whole[day]));
          })));
    }
  }
  return services;
}

Result<> Trimmer::trim_to_size(const std::vector<Measured>& nodes, int64_t now_s,
                               const Retention& retention) {
  const uint32_t first_day = day_of(retention.keep_from_s);
  uint64_t all = 0;
  uint64_t fullest = 0;
  for (const Measured& node : nodes) {
    uint64_t bytes = 0;
    for (const BytesByDay& table : node.tables) bytes += sum_of(table, first_day);
    all += bytes;
    fullest = std::max(fullest, bytes);
  }
  if (fullest <= retention.max_bytes) return {};
  next_trim_ = Deadline::after(kDeletingNs);

  // A day's stacks are spread over all shards, so all shrink by as much as the fullest node must.
  const double kept = static_cast<double>(retention.max_bytes) / static_cast<double>(fullest);
  HP_TRY(const BytesByService services, measure_services(nodes, first_day));
  Result<> outcome;
  for (const auto& [day, chosen] :
       days_to_drop(services, now_s, static_cast<uint64_t>(kept * static_cast<double>(all)))) {
    size_t present = 0;
    for (const auto& [service, days] : services) present += days.count(day);
    keep_first_failure(outcome, drop(nodes, day, chosen.size() == present ? std::set<uint64_t>() : chosen,
                                     Drop::size, retention.log));
  }
  return outcome;
}

Result<> Trimmer::drop(const std::vector<Measured>& nodes, uint32_t day, const std::set<uint64_t>& services,
                       Drop reason, DropLog* log) {
  if (deleting_.contains(day)) return {};
  // It needs every shard, and a disk that fills must not wait for one that is away.
  const auto stats = take_census(database_, day);
  for (const Table* table : kTables) {
    for (const Measured& each : nodes)
      HP_CHECK(services.empty() ? drop_partition(*each.node, *table, day)
                                : delete_rows(*each.node, *table, day, services));
    if (table != &kProfiles || log == nullptr || !stats) continue;
    for (const auto& [id, service] : *stats) {
      if (services.empty() || services.contains(id)) log->add(reason, service.name, service.profiles);
    }
  }
  if (!stats)
    return fail("profiles of a day were dropped, and could not be counted: {}", stats.error().message);
  return {};
}

// ClickHouse refuses to drop more than 50 GB at once. An old one cannot be told otherwise, but deletes rows.
Result<> Trimmer::drop_partition(Node& node, const Table& table, uint32_t day) {
  const Statement statement{
      .sql = fmt::format("ALTER TABLE {} DROP PARTITION {}", local_name(database_.address(), table), day),
      .newer_settings = {{kFirstVersionWithDropSetting, "max_partition_size_to_drop", "0"}}};
  const Result<std::string> dropped = node.run(statement, statement.deadline);
  if (dropped) return {};
  return dropped.error().error_number == EFBIG ? delete_rows(node, table, day, {}) : Failure(dropped.error());
}

Result<> Trimmer::delete_rows(Node& node, const Table& table, uint32_t day,
                              const std::set<uint64_t>& services) {
  deleting_.insert_or_assign(day, Deadline::after(kDeletingNs));
  auto next = services.begin();
  do {
    std::string ids;
    for (size_t count = 0; count < kServicesInStatement && next != services.end(); ++count)
      ids.append(ids.empty() ? "" : ",") += std::to_string(*next++);
    HP_CHECK(
        node.run(fmt::format("ALTER TABLE {} DELETE WHERE day = {}{}", local_name(database_.address(), table),
                             day, ids.empty() ? "" : fmt::format(" AND service IN ({})", ids))));
  } while (next != services.end());
  return {};
}

}  // namespace hotprobe::server::clickhouse
