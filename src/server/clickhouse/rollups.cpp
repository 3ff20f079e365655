#include "server/clickhouse/rollups.h"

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

using Fingerprints = std::map<std::pair<uint64_t, uint32_t>, uint64_t>;  // by service and day

Result<Fingerprints> read_fingerprints(Database& database, std::string sql, const QueryLimits* limits) {
  HP_TRY(const std::string rows, database.select({.sql = std::move(sql)}, limits));
  Fingerprints found;
  HP_CHECK((read_rows<uint64_t, uint32_t, uint64_t>(
      rows,
      [&](uint64_t service, uint32_t day, uint64_t fingerprint) { found[{service, day}] = fingerprint; })));
  return found;
}

Result<Fingerprints> of_profiles(Database& database, std::string_view where,
                                 const QueryLimits* limits = nullptr) {
  return read_fingerprints(
      database,
      fmt::format("SELECT service, day, {} FROM {} WHERE {} GROUP BY service, day HAVING count() >= {}",
                  kFingerprint, database.name_of(kProfiles), where, kLeastRolledUp),
      limits);
}

Result<Fingerprints> of_rollups(Database& database, std::string_view where,
                                const QueryLimits* limits = nullptr) {
  return read_fingerprints(
      database,
      fmt::format("SELECT service, day, argMax(fingerprint, made) FROM {} WHERE {} GROUP BY service, day",
                  database.name_of(kRollups), where),
      limits);
}

}  // namespace

Result<std::string> find_rollups(Database& database, const Selector& selector, const QueryLimits& limits) {
  const uint32_t first = day_of(selector.from_s + kDaySeconds - 1), end = day_of(selector.to_s);
  if (first >= end) return "";
  const std::string where = fmt::format("service = {} AND day >= {} AND day < {}",
                                        id_of(selector.service.value_or("")), first, end);
  HP_TRY(const Fingerprints made, of_rollups(database, where, &limits));
  if (made.empty()) return "";
  HP_TRY(const Fingerprints actual, of_profiles(database, where, &limits));
  std::string days;
  for (const auto& [key, fingerprint] : made) {
    if (!actual.contains(key) || actual.at(key) != fingerprint) continue;
    days += fmt::format("{}{}", days.empty() ? "" : ",", key.second);
  }
  return days;
}

// Only the days whose number of rows has changed are read.
Result<> RollupMaker::look_for_stale(int64_t now_s) {
  HP_TRY(const std::string rows,
         database_.select({.sql = fmt::format("SELECT day, count() FROM {} WHERE day < {} GROUP BY day",
                                              database_.name_of(kProfiles), day_of(now_s - kStragglersS))}));
  std::map<uint32_t, uint64_t> counts;
  HP_CHECK((read_rows<uint32_t, uint64_t>(rows, [&](uint32_t day, uint64_t count) { counts[day] = count; })));
  for (const auto& [day, count] : counts) {
    if (rows_by_day_[day] == count) continue;
    const std::string where = fmt::format("day = {}", day);
    HP_TRY(Fingerprints made, of_rollups(database_, where));
    HP_TRY(const Fingerprints actual, of_profiles(database_, where));
    for (const auto& [key, fingerprint] : actual) {
      if (made[key] != fingerprint) stale_.push_back(key);
    }
  }
  rows_by_day_ = std::move(counts);
  return {};
}

Result<> RollupMaker::make(Day day) {
  const std::string where = fmt::format("service = {} AND day = {}", day.first, day.second);
  HP_TRY(const Fingerprints before, of_profiles(database_, where));
  HP_TRY(const std::string rows,
         database_.select(
             {.sql = fmt::format("SELECT stack, kind, {}, {} FROM {} FINAL {} WHERE {} GROUP BY stack, kind",
                                 saturating_sum("weight"), saturating_sum("looks"),
                                 database_.name_of(kProfiles), kEachTotal, where)}));
  HP_TRY(const Fingerprints after, of_profiles(database_, where));
  // The next look sees that the day has changed.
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
  append_row(row, day.second, day.first, system_time_ns(), after.begin()->second, stacks, kinds, weights,
             counts);
  return database_.insert(kRollups, row);
}

Result<bool> RollupMaker::make_next(int64_t now_s) {
  if (stale_.empty() && next_look_.passed()) {
    next_look_ = Deadline::after(kLookEveryNs);
    HP_CHECK(look_for_stale(now_s));
  }
  pending_ = stale_.size();
  if (stale_.empty()) return false;
  // One that fails waits until its day changes, and queries read its profiles.
  const Day day = stale_.back();
  stale_.pop_back();
  const Result<> made = make(day);
  pending_ = stale_.size();
  HP_CHECK(made);
  return !stale_.empty();
}

}  // namespace hotprobe::server::clickhouse
