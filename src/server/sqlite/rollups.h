// Sums over a minute, 10 minutes, an hour, 6 hours and a day. A change only marks those around it as stale,
// and a reader goes down to the next finer level wherever one is stale or reaches outside its range. So
// answers are exact at any time, in whatever order uploads come.
#pragma once

#include "server/sqlite/database.h"
#include "server/sqlite/totals.h"

namespace hotprobe::server::sqlite {

constexpr int64_t kWholePart = 0;

struct Scope {
  int64_t part = 0;
  int64_t series = kWholePart;
};

enum class Change : uint8_t { added, removed };
// For the series and for its part.
Result<> mark_stale(Database& database, Scope series, int64_t time_s, Change change, int64_t now_s);

// Builds one that is due, the finest first. False if none is.
Result<bool> build_next_rollup(Database& database, int64_t now_s);
Result<int64_t> count_pending_rollups(Database& database, int64_t now_s);

// Reads a range of one scope from the fewest pieces.
class RangeReader {
 public:
  RangeReader(Database& database, Scope scope, int64_t from_s, int64_t to_s,
              std::optional<Deadline> deadline = std::nullopt)
      : database_(database), scope_(scope), from_s_(from_s), to_s_(to_s), deadline_(deadline) {}

  RangeReader within(int64_t from_s, int64_t to_s) const {
    return {database_, scope_, std::max(from_s, from_s_), std::min(to_s, to_s_), deadline_};
  }

  // No piece crosses a multiple of the step.
  Result<> read_sums(int64_t step_s, const std::function<void(int64_t time_s, const Sums& sums)>& visit);
  Result<> read_totals(Totals& totals);
  // What read_totals() would unpack.
  Result<int64_t> count_blobs();

  // The columns are: time, sums, timeline, digest and process_list.
  using ProfileVisitor = std::function<Result<>(const Row& row)>;
  Result<> read_profiles(const ProfileVisitor& visit) { return read_profiles(from_s_, to_s_, visit); }

 private:
  struct Rollup {
    int64_t id = 0;
    int64_t start_s = 0;
    int64_t width_s = 0;
    std::optional<Sums> sums;
    bool has_totals = false;
  };
  struct Visitor {
    std::function<Result<bool>(const Rollup& fresh)> take;  // false to go down a level instead
    std::function<Result<>(int64_t from_s, int64_t to_s)> take_profiles;
  };
  Result<> walk(int level, int64_t from_s, int64_t to_s, const Visitor& visitor);
  Result<> read_profiles(int64_t from_s, int64_t to_s, const ProfileVisitor& visit);
  Result<> check_deadline() const;

  Database& database_;
  Scope scope_;
  int64_t from_s_;
  int64_t to_s_;
  std::optional<Deadline> deadline_;
};

}  // namespace hotprobe::server::sqlite
