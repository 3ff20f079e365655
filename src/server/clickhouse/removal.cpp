#include "server/clickhouse/removal.h"

#include <fmt/ranges.h>

#include "server/clickhouse/batch.h"
#include "server/clickhouse/ids.h"
#include "server/clickhouse/query.h"
#include "server/clickhouse/row_binary.h"
#include "server/limits.h"

namespace hotprobe::server::clickhouse {
namespace {

// A statement travels in a URL.
constexpr size_t kSeriesInStatement = 400;
constexpr int64_t kRemovalWaitNs = 25 * kSecond;

Result<uint64_t> count_rows(Database& database, const Table& table, std::string_view where) {
  HP_TRY(const std::string rows, database.select({.sql = fmt::format("SELECT count() FROM {} FINAL WHERE {}",
                                                                     database.name_of(table), where)}));
  uint64_t count = 0;
  HP_CHECK(read_rows<uint64_t>(rows, [&](uint64_t number) { count = number; }));
  return count;
}

// A series has only its first and last time of each day, which may be among those that go.
Result<std::string> edges_of_rest(Database& database, const std::map<uint64_t, Series>& series,
                                  std::string_view where) {
  HP_TRY(const std::string rows,
         database.select(
             {.sql = fmt::format("SELECT series, min(time), max(time) FROM {} WHERE {} GROUP BY series, day",
                                 database.name_of(kProfiles), where)}));
  std::string edges;
  HP_CHECK((read_rows<uint64_t, int64_t, int64_t>(rows, [&](uint64_t id, int64_t first_s, int64_t last_s) {
    if (const auto found = series.find(id); found != series.end())
      append_series(
          edges, {found->second.service, found->second.labels, found->second.command, first_s, last_s}, id);
  })));
  return edges;
}

}  // namespace

Result<uint64_t> remove_profiles(Database& database, const Selector& selector) {
  const QueryLimits limits;
  std::map<uint64_t, Series> series;
  // Of whole days, so that a second try mends the edges that an interrupted one has taken.
  Selector around = selector;
  around.from_s = selector.from_s / kDaySeconds * kDaySeconds;
  around.to_s = std::min(kEndOfTimeS, ((selector.to_s - 1) / kDaySeconds + 1) * kDaySeconds);
  HP_CHECK(Query(database, around, limits).each_series([&](uint64_t id, Series&& each) {
    series[id] = std::move(each);
    return Result<>();
  }));
  const std::string days =
      fmt::format("service = {} AND day >= {} AND day <= {}", id_of(selector.service.value_or("")),
                  day_of(selector.from_s), day_of(selector.to_s - 1));
  const std::string times = fmt::format("time >= {} AND time < {}", selector.from_s, selector.to_s);
  std::vector<std::string> groups{days};
  if (!selector.labels.empty()) groups.clear();
  for (auto next = series.begin(); !selector.labels.empty() && next != series.end();) {
    std::vector<uint64_t> ids;
    while (next != series.end() && ids.size() < kSeriesInStatement) ids.push_back(next++->first);
    groups.push_back(fmt::format("{} AND series IN ({})", days, fmt::join(ids, ",")));
  }

  uint64_t removed = 0;
  for (const std::string& group : groups) {
    const std::string where = fmt::format("{} AND {}", group, times);
    HP_TRY(const uint64_t count, count_rows(database, kProfiles, where));
    removed += count;
    HP_TRY(const std::string edges,
           edges_of_rest(database, series, fmt::format("{} AND NOT ({})", group, times)));
    for (const Table* table : {&kProfiles, &kTraces, &kSeries}) {
      for (Node* node : database.prepared_nodes())
        HP_CHECK(node->run(
            fmt::format("ALTER TABLE {} DELETE WHERE {}", local_name(database.address(), *table), where)));
    }
    HP_CHECK(database.insert(kSeries, edges));
  }
  // ClickHouse deletes in the background.
  const Deadline deadline = Deadline::after(kRemovalWaitNs);
  for (const std::string& group : groups) {
    for (const Table* table : {&kProfiles, &kSeries}) {
      for (;; sleep_ns(50 * kMillisecond)) {
        HP_TRY(const uint64_t left, count_rows(database, *table, fmt::format("{} AND {}", group, times)));
        if (left == 0) break;
        if (deadline.passed()) return fail("ClickHouse is still deleting, or new profiles keep coming");
      }
    }
  }
  return removed;
}

}  // namespace hotprobe::server::clickhouse
