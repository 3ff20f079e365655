#include "server/clickhouse/writer.h"

#include <algorithm>
#include <utility>

#include "base/system_clock.h"
#include "server/clickhouse/ids.h"
#include "server/clickhouse/row_binary.h"

namespace hotprobe::server::clickhouse {
namespace {

constexpr size_t kMaxRemembered = 2'000'000;  // about 80 MB
// Writing the dictionaries again now and then mends what a lost disk took from them.
constexpr int64_t kMemoryNs = kHourSeconds * kSecond;
constexpr size_t kMaxBatchBytes = 64 << 20;

// Any other was given the time of its upload, so an earlier copy can be anywhere.
bool has_own_time(const Profile* profile) {
  return profile->time_s == profile->recording.start_ns / kSecond;
}

}  // namespace

Result<std::map<Digest, int64_t>> Writer::times_of_stored(std::span<const Profile* const> profiles) {
  Statement statement{.sql = fmt::format("SELECT id_high, id_low, time FROM {} WHERE service IN services "
                                         "AND series IN processes_wanted AND id_high IN ids",
                                         database_.name_of(kProfiles))};
  const bool are_timed = std::ranges::all_of(profiles, has_own_time);
  if (are_timed) statement.sql += " AND hour IN (SELECT toUInt32(number) FROM hours)";
  for (const Profile* profile : profiles) {
    statement.sets["services"].push_back(id_of(profile->service));
    statement.sets["processes_wanted"].push_back(high_half(profile->series_id));
    statement.sets["ids"].push_back(high_half(profile->id));
    statement.sets["ids"].push_back(high_half(profile->former_id));
    if (are_timed) statement.sets["hours"].push_back(hour_of(profile->time_s));
  }
  HP_TRY(const std::string rows, database_.select(std::move(statement)));
  std::map<Digest, int64_t> times;
  HP_CHECK((read_rows<uint64_t, uint64_t, int64_t>(rows, [&](uint64_t high, uint64_t low, int64_t time_s) {
    times[digest_of_halves(high, low)] = time_s;
  })));
  return times;
}

// The profiles go last: whatever fails before leaves only rows that nothing refers to.
Result<> Writer::insert(const Batch& batch) {
  HP_CHECK(database_.insert(kTexts, batch.texts));
  HP_CHECK(database_.insert(kStacks, batch.stacks));
  HP_CHECK(database_.insert(kSeries, batch.series));
  HP_CHECK(database_.insert(kTraces, batch.traces));
  HP_CHECK(database_.insert(kProfiles, batch.profiles));
  remember(batch);
  return {};
}

void Writer::remember(const Batch& batch) {
  const uint32_t today = day_of(system_time_ns() / kSecond);
  for (const auto& [key, day] : batch.day_of_entry) {
    if (day + kRememberedDays > today) stored_.insert(key);
  }
}

Result<std::vector<bool>> Writer::add(std::span<const Profile* const> profiles) {
  if (profiles.empty()) return std::vector<bool>();
  if (forget_at_.passed() || stored_.size() > kMaxRemembered) {
    stored_.clear();
    forget_at_ = Deadline::after(kMemoryNs);
  }
  // Stands if this call fails, after which the database may no longer be the one that we remember.
  const Deadline forget_at = std::exchange(forget_at_, Deadline::after(0));

  // Two servers can both find a profile missing and both write it. FINAL reads one of the copies.
  HP_TRY(const auto stored_times, times_of_stored(profiles));
  std::vector<bool> are_new;
  Batch batch;
  for (const Profile* profile : profiles) {
    const auto stored = stored_times.find(profile->id);
    const bool is_new = stored == stored_times.end();
    const bool has_former_copy = stored_times.contains(profile->former_id);
    are_new.push_back(is_new && !has_former_copy);
    if (has_former_copy) continue;
    // A copy that one replica has may be that of an insert which never reached its quorum.
    if (!is_new && database_.address().quorum == 1) continue;
    HP_CHECK(add_to_batch(batch, *profile, is_new ? profile->time_s : stored->second, stored_));
    if (batch.profiles.size() + batch.stacks.size() + batch.texts.size() > kMaxBatchBytes)
      HP_CHECK(insert(std::exchange(batch, {})));
  }
  HP_CHECK(insert(batch));
  forget_at_ = forget_at;
  return are_new;
}

}  // namespace hotprobe::server::clickhouse
