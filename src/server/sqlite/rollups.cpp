#include "server/sqlite/rollups.h"

#include <algorithm>

#include "server/sqlite/schema.h"

namespace hotprobe::server::sqlite {
namespace {

// Their places are stored.
constexpr std::array<int64_t, 5> kWidthsS{60, 600, 3600, 21'600, kDayS};
constexpr int kTopLevel = kWidthsS.size() - 1;
// A profile is uploaded some time after its start, which is what places it.
constexpr int64_t kStragglersS = 20;
constexpr int64_t kQuietPartS = 2;
// Totals that replace fewer blobs are not worth their disk.
constexpr int64_t kLeastBlobs = 16;

// An hour of one series is quick to read as it is.
int finest_level(Scope scope) {
  return scope.series == kWholePart ? 0 : 2;
}

// A roll-up of the past waits until changes to it have stopped. A process whose clock is behind, or retention
// eating through it, would otherwise have it built again and again.
int64_t quiet_s(Scope scope) {
  return scope.series == kWholePart ? kQuietPartS : kStragglersS;
}

Result<> build(Database& database, int64_t id, Scope scope, int64_t start_s, int64_t width_s) {
  RangeReader range(database, scope, start_s, start_s + width_s);
  Sums sums;
  HP_CHECK(range.read_sums(width_s, [&](int64_t, const Sums& piece) { sums += piece; }));
  if (sums.profiles == 0) return database.run("DELETE FROM rollups WHERE id = ?", {id});

  HP_TRY(const int64_t blobs, range.count_blobs());
  HP_TRY(const auto others, database.number("SELECT 1 FROM series WHERE part = ? AND id != ? LIMIT 1",
                                            {scope.part, scope.series}));
  // The only series of a part is always read as the whole part.
  if (blobs < kLeastBlobs || !others)
    return database.run("UPDATE rollups SET sums = ? WHERE id = ?", {encode_sums(sums), id});
  Totals totals;
  HP_CHECK(range.read_totals(totals));
  HP_TRY(const std::string blob, totals.as_rollup());
  return database.run("UPDATE rollups SET sums = ?, totals = ? WHERE id = ?", {encode_sums(sums), blob, id});
}

}  // namespace

Result<> mark_stale(Database& database, Scope series, int64_t time_s, Change change, int64_t now_s) {
  for (const Scope scope : {Scope{series.part}, series}) {
    for (int64_t level = finest_level(scope); level <= kTopLevel; ++level) {
      const int64_t width_s = kWidthsS[level];
      const int64_t start_s = time_s / width_s * width_s;
      const int64_t due_s = change == Change::removed
                                ? now_s + width_s
                                : std::max(start_s + width_s + kStragglersS, now_s + quiet_s(scope));
      HP_CHECK(
          database.run("INSERT INTO rollups (part, series, level, start, due) VALUES (?, ?, ?, ?, ?) "
                       "ON CONFLICT DO UPDATE SET due = excluded.due, sums = NULL, totals = NULL "
                       "WHERE sums IS NOT NULL OR due < excluded.due",
                       {scope.part, scope.series, level, start_s, due_s}));
    }
  }
  return {};
}

Result<bool> build_next_rollup(Database& database, int64_t now_s) {
  for (int64_t level = 0; level <= kTopLevel; ++level) {
    std::optional<int64_t> id;
    Scope scope;
    int64_t start_s = 0;
    HP_CHECK(database.each(
        "SELECT id, part, series, start FROM rollups WHERE sums IS NULL AND level = ? AND due <= ? LIMIT 1",
        {level, now_s}, [&](const Row& row) -> Result<> {
          id = row.number(0);
          scope = {row.number(1), row.number(2)};
          start_s = row.number(3);
          return {};
        }));
    if (!id) continue;
    const Result<> built = build(database, *id, scope, start_s, kWidthsS[level]);
    // One damaged profile must not hold up all the others.
    if (!built && built.error().error_number == EBADMSG) {
      HP_CHECK(database.run("UPDATE rollups SET due = ? WHERE id = ?", {now_s + kDayS, *id}));
      return true;
    }
    HP_CHECK(built);
    return true;
  }
  return false;
}

Result<int64_t> count_pending_rollups(Database& database, int64_t now_s) {
  int64_t count = 0;
  for (int64_t level = 0; level <= kTopLevel; ++level) {
    HP_TRY(const auto pending,
           database.number("SELECT count(*) FROM rollups WHERE sums IS NULL AND level = ? AND due <= ?",
                           {level, now_s + kQuietPartS}));
    count += pending.value_or(0);
  }
  return count;
}

Result<> RangeReader::check_deadline() const {
  if (deadline_ && deadline_->passed()) return too_costly("it takes longer than --query-timeout");
  return {};
}

Result<> RangeReader::walk(int level, int64_t from_s, int64_t to_s, const Visitor& visitor) {
  HP_CHECK(check_deadline());
  if (level < finest_level(scope_)) return visitor.take_profiles(from_s, to_s);
  const int64_t width_s = kWidthsS[level];
  std::vector<Rollup> rollups;
  HP_CHECK(database_.each(
      "SELECT id, start, sums, length(totals) FROM rollups "
      "WHERE part = ? AND series = ? AND level = ? AND start > ? AND start < ?",
      {scope_.part, scope_.series, int64_t{level}, from_s - width_s, to_s}, [&](const Row& row) -> Result<> {
        rollups.push_back({row.number(0), row.number(1), width_s, std::nullopt, !row.is_null(3)});
        if (!row.is_null(2)) rollups.back().sums = decode_sums(row.bytes(2));
        return {};
      }));
  for (const Rollup& rollup : rollups) {
    const int64_t end_s = rollup.start_s + width_s;
    if (rollup.sums && rollup.start_s >= from_s && end_s <= to_s) {
      HP_TRY(const bool taken, visitor.take(rollup));
      if (taken) continue;
    }
    HP_CHECK(walk(level - 1, std::max(from_s, rollup.start_s), std::min(to_s, end_s), visitor));
  }
  return {};
}

Result<> RangeReader::read_profiles(int64_t from_s, int64_t to_s, const ProfileVisitor& visit) {
  const bool whole = scope_.series == kWholePart;
  return database_.each(whole ? "SELECT time, sums, timeline, digest, process_list FROM profiles WHERE part "
                                "= ? AND time >= ? AND time < ?"
                              : "SELECT time, sums, timeline, digest, process_list FROM profiles WHERE "
                                "series = ? AND time >= ? AND time < ?",
                        {whole ? scope_.part : scope_.series, from_s, to_s}, [&](const Row& row) -> Result<> {
                          HP_CHECK(check_deadline());
                          return visit(row);
                        });
}

Result<> RangeReader::read_sums(int64_t step_s,
                                const std::function<void(int64_t time_s, const Sums& sums)>& visit) {
  const auto take = [&](const Rollup& rollup) -> Result<bool> {
    const bool in_one_step = rollup.start_s / step_s == (rollup.start_s + rollup.width_s - 1) / step_s;
    if (in_one_step) visit(rollup.start_s, *rollup.sums);
    return in_one_step;
  };
  const auto take_profiles = [&](int64_t from_s, int64_t to_s) {
    const bool whole = scope_.series == kWholePart;
    return database_.each(
        whole ? "SELECT time, sums FROM profiles WHERE part = ? AND time >= ? AND time < ?"
              : "SELECT time, sums FROM profiles WHERE series = ? AND time >= ? AND time < ?",
        {whole ? scope_.part : scope_.series, from_s, to_s}, [&](const Row& row) -> Result<> {
          visit(row.number(0), decode_sums(row.bytes(1)));
          return {};
        });
  };
  return walk(kTopLevel, from_s_, to_s_, {take, take_profiles});
}

Result<> RangeReader::read_totals(Totals& totals) {
  const auto take = [&](const Rollup& rollup) -> Result<bool> {
    if (!rollup.has_totals) return false;
    HP_CHECK(check_deadline());
    HP_CHECK(database_.each("SELECT totals FROM rollups WHERE id = ?", {rollup.id},
                            [&](const Row& row) { return totals.add_rollup(row.bytes(0)); }));
    return true;
  };
  const auto take_profiles = [&](int64_t from_s, int64_t to_s) {
    return read_profiles(from_s, to_s, [&](const Row& row) { return totals.add_timeline(row.bytes(2)); });
  };
  return walk(kTopLevel, from_s_, to_s_, {take, take_profiles});
}

Result<int64_t> RangeReader::count_blobs() {
  int64_t blobs = 0;
  const auto take = [&](const Rollup& rollup) -> Result<bool> {
    blobs += rollup.has_totals ? 1 : 0;
    return rollup.has_totals;
  };
  const auto take_profiles = [&](int64_t from_s, int64_t to_s) -> Result<> {
    const bool whole = scope_.series == kWholePart;
    HP_TRY(
        const auto count,
        database_.number(whole ? "SELECT count(*) FROM profiles WHERE part = ? AND time >= ? AND time < ?"
                               : "SELECT count(*) FROM profiles WHERE series = ? AND time >= ? AND time < ?",
                         {whole ? scope_.part : scope_.series, from_s, to_s}));
    blobs += count.value_or(0);
    return {};
  };
  HP_CHECK(walk(kTopLevel, from_s_, to_s_, {take, take_profiles}));
  return blobs;
}

}  // namespace hotprobe::server::sqlite
