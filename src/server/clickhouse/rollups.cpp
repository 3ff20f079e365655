#include "server/clickhouse/rollups.h"

#include <fmt/ranges.h>

#include "base/system_clock.h"
#include "server/clickhouse/ids.h"
#include "server/clickhouse/row_binary.h"

namespace hotprobe::server::clickhouse {
namespace {

constexpr int64_t kLookEveryNs = 10 * kSecond;
constexpr int64_t kStragglersS = 300;
// Fewer are quick to read as they are.
constexpr uint64_t kLeastRolledUp = 16;
// A row that is there twice changes it, until ClickHouse has merged the two. The roll-up is then made anew.
constexpr std::string_view kFingerprint = "toUInt64(sum(id_low) + count())";

constexpr uint32_t kDayHours = 24;
// A statement lists them or the gaps between them, and travels in a URL.
constexpr size_t kMostRollupsOfALength = 400;
constexpr size_t kLongestGaps = 4000;

using Fingerprints = std::map<std::pair<uint64_t, uint32_t>, uint64_t>;  // by service and first hour

std::string first_hour_sql(uint32_t hours) {
  return fmt::format("toUInt32(intDiv(hour, {0}) * {0})", hours);
}

std::string within(uint32_t first_hour, uint32_t end_hour) {
  return fmt::format("day >= {} AND day <= {} AND hour >= {} AND hour < {}", first_hour / kDayHours,
                     (end_hour - 1) / kDayHours, first_hour, end_hour);
}

Result<Fingerprints> read_fingerprints(Database& database, std::string sql, const QueryLimits* limits) {
  HP_TRY(const std::string rows, database.select({.sql = std::move(sql)}, limits));
  Fingerprints found;
  HP_CHECK((read_rows<uint64_t, uint32_t, uint64_t>(
      rows,
      [&](uint64_t service, uint32_t hour, uint64_t fingerprint) { found[{service, hour}] = fingerprint; })));
  return found;
}

Result<Fingerprints> of_profiles(Database& database, uint32_t hours, std::string_view where,
                                 const QueryLimits* limits = nullptr) {
  return read_fingerprints(
      database,
      fmt::format(
          "SELECT service, {} AS start, {} FROM {} WHERE {} GROUP BY service, start HAVING count() >= {}",
          first_hour_sql(hours), kFingerprint, database.name_of(kProfiles), where, kLeastRolledUp),
      limits);
}

Result<Fingerprints> of_rollups(Database& database, uint32_t hours, std::string_view where,
                                const QueryLimits* limits = nullptr) {
  return read_fingerprints(
      database,
      fmt::format("SELECT service, hour, argMax(fingerprint, made) FROM {} WHERE hours = {} AND {} "
                  "GROUP BY service, hour",
                  database.name_of(kRollups), hours, where),
      limits);
}

Result<std::vector<uint32_t>> first_hours_that_hold(Database& database, uint32_t hours,
                                                    std::string_view where, const QueryLimits& limits) {
  std::vector<uint32_t> firsts;
  HP_TRY(const Fingerprints made, of_rollups(database, hours, where, &limits));
  if (made.empty()) return firsts;
  HP_TRY(const Fingerprints actual, of_profiles(database, hours, where, &limits));
  for (const auto& [key, fingerprint] : made) {
    if (firsts.size() < kMostRollupsOfALength && actual.contains(key) && actual.at(key) == fingerprint)
      firsts.push_back(key.second);
  }
  return firsts;
}

// As ranges, since ClickHouse would read all rows for a NOT IN. `covered` has the end of each by its first.
std::string hours_outside(const std::map<uint32_t, uint32_t>& covered) {
  std::string gaps;
  uint32_t from = 0;
  for (const auto& [first, end] : covered) {
    if (first > from) gaps += fmt::format("(hour >= {} AND hour < {}) OR ", from, first);
    from = end;
  }
  return fmt::format("({}hour >= {})", gaps, from);
}

}  // namespace

Result<Coverage> find_rollups(Database& database, const Selector& selector, const QueryLimits& limits) {
  Coverage coverage;
  std::map<uint32_t, uint32_t> covered;
  for (const uint32_t hours : {kDayHours, 1U}) {
    const int64_t length_s = hours * kHourSeconds;
    const uint32_t first = hour_of(selector.from_s + length_s - 1) / hours * hours;
    const uint32_t end = hour_of(selector.to_s) / hours * hours;
    if (first >= end) continue;
    const std::string where = fmt::format("service = {} AND {} AND {}", id_of(selector.service.value_or("")),
                                          within(first, end), coverage.profiles);
    HP_TRY(const std::vector<uint32_t> firsts, first_hours_that_hold(database, hours, where, limits));
    if (firsts.empty()) continue;
    for (const uint32_t each : firsts) covered[each] = each + hours;
    std::string gaps = hours_outside(covered);
    if (gaps.size() > kLongestGaps) break;
    coverage.profiles = std::move(gaps);
    coverage.rollups += fmt::format("{}(hours = {} AND hour IN ({}))", coverage.rollups.empty() ? "" : " OR ",
                                    hours, fmt::join(firsts, ","));
  }
  return coverage;
}

// Only the periods whose number of rows has changed are read.
Result<> RollupMaker::look_for_stale(uint32_t hours, int64_t now_s) {
  HP_TRY(const std::string rows,
         database_.select(
             {.sql = fmt::format("SELECT {} AS start, count() FROM {} WHERE hour < {} GROUP BY start",
                                 first_hour_sql(hours), database_.name_of(kProfiles),
                                 hour_of(now_s - kStragglersS) / hours * hours)}));
  std::map<uint32_t, uint64_t> counts;
  HP_CHECK(
      (read_rows<uint32_t, uint64_t>(rows, [&](uint32_t first, uint64_t count) { counts[first] = count; })));
  for (const auto& [first, count] : counts) {
    if (count < kLeastRolledUp || rows_[hours][first] == count) continue;
    const std::string where = within(first, first + hours);
    HP_TRY(Fingerprints made, of_rollups(database_, hours, where));
    HP_TRY(const Fingerprints actual, of_profiles(database_, hours, where));
    for (const auto& [key, fingerprint] : actual) {
      if (made[key] != fingerprint) stale_.push_back({key.first, first, hours});
    }
  }
  rows_[hours] = std::move(counts);
  return {};
}

Result<> RollupMaker::make(Period period) {
  const auto [service, first, hours] = period;
  const std::string where = fmt::format("service = {} AND {}", service, within(first, first + hours));
  HP_TRY(const Fingerprints before, of_profiles(database_, hours, where));
  HP_TRY(const std::string rows,
         database_.select(
             {.sql = fmt::format("SELECT stack, kind, {}, {} FROM {} FINAL {} WHERE {} GROUP BY stack, kind",
                                 saturating_sum("weight"), saturating_sum("looks"),
                                 database_.name_of(kProfiles), kEachTotal, where)}));
  HP_TRY(const Fingerprints after, of_profiles(database_, hours, where));
  // The next look sees that it has changed.
  if (before.empty() || before != after) return {};
  std::vector<uint64_t> stacks;
  std::vector<uint8_t> kinds;
  std::vector<int64_t> weights, counts;
  HP_CHECK((read_rows<uint64_t, uint8_t, int64_t, int64_t>(
      rows, [&](uint64_t stack, uint8_t kind, int64_t weight, int64_t count) {
        stacks.push_back(stack);
        kinds.push_back(kind);
        weights.push_back(weight);
        counts.push_back(count);
      })));
  std::string row;
  append_row(row, first / kDayHours, service, hours, first, system_time_ns(), after.begin()->second, stacks,
             kinds, weights, counts);
  return database_.insert(kRollups, row);
}

Result<bool> RollupMaker::make_next(int64_t now_s) {
  if (stale_.empty() && next_look_.passed()) {
    next_look_ = Deadline::after(kLookEveryNs);
    for (const uint32_t hours : {1U, kDayHours}) HP_CHECK(look_for_stale(hours, now_s));
  }
  pending_ = stale_.size();
  if (stale_.empty()) return false;
  // One that fails waits until its profiles change, and queries read those.
  const Period period = stale_.back();
  stale_.pop_back();
  const Result<> made = make(period);
  pending_ = stale_.size();
  HP_CHECK(made);
  return !stale_.empty();
}

}  // namespace hotprobe::server::clickhouse
