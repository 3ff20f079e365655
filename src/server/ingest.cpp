#include "server/ingest.h"

#include <algorithm>
#include <set>

#include "profile/file_format.h"

namespace hotprobe::server {
namespace {

// So many uploads are unpacked at once, each within kSmallBytes; one more may take the whole limit.
constexpr size_t kUnpackedAtOnce = 64;
constexpr uint64_t kSmallBytes = 4 << 20;
constexpr int64_t kLongestWaitNs = 20 * kSecond;
constexpr int64_t kSeriesMemoryS = 3600;
// Half, so that the next batch is unpacked while this one is written.
constexpr size_t kFullBatch = kUnpackedAtOnce / 2;
// An agent sends one upload at a time. If each waited for a batch, one with many processes would fall ever
// further behind.
constexpr int64_t kLateS = 3;

}  // namespace

Ingest::Ingest(Store& store, const Limits& limits)
    : store_(store),
      limits_(limits),
      uploads_(std::min(kUnpackedAtOnce, limits.uploads),
               limits.uploads - std::min(kUnpackedAtOnce, limits.uploads), kLongestWaitNs),
      large_uploads_(1, kUnpackedAtOnce / 2, kLongestWaitNs) {}

Outcome<Receipt> Ingest::accept(const Upload& upload) {
  const Gate::Pass pass = uploads_.enter();
  if (!pass)
    return past_limit(429, "uploads", "the server is overloaded: its limit is {} uploads in progress",
                      limits_.uploads);

  Gate::Pass large_pass;
  Outcome<Prepared> prepared = Rejection(Problem{.limit = kUnpackedLimit});
  if (upload.body.starts_with(profile::kFileMagic))
    prepared = prepare(upload, std::min(kSmallBytes, limits_.unpacked_bytes));
  if (!prepared && prepared.error().limit == kUnpackedLimit) {
    large_pass = large_uploads_.enter();
    if (!large_pass)
      return past_limit(429, "uploads", "the server is overloaded: its limit is one large upload at a time");
    prepared = prepare(upload, limits_.unpacked_bytes);
  }
  if (!prepared) return Rejection(prepared.error());
  HP_REQUIRE(admit_series(prepared->profiles, upload.now_s));

  Receipt receipt{.partial = prepared->partial};
  for (const Profile& profile : prepared->profiles) {
    receipt.from_s = std::min(receipt.from_s, profile.time_s);
    receipt.to_s = std::max(receipt.to_s, profile.time_s + profile.sums.duration_ns / kSecond + 1);
  }
  const Result<size_t> added = commit({&prepared->profiles, upload.now_s - receipt.to_s >= kLateS});
  if (!added) return reject(503, "the upload is not stored: {}", added.error().message);
  receipt.profiles = *added;
  receipt.duplicates = prepared->profiles.size() - *added;
  return receipt;
}

size_t Ingest::active_series() {
  const std::lock_guard lock(mutex_);
  return series_seen_s_.size();
}

Outcome<> Ingest::admit_series(const std::vector<Profile>& profiles, int64_t now_s) {
  const std::lock_guard lock(mutex_);
  if (now_s >= next_sweep_s_) {
    std::erase_if(series_seen_s_, [&](const auto& series) { return series.second < now_s - kSeriesMemoryS; });
    next_sweep_s_ = now_s + 60;
  }
  std::set<Digest> fresh;
  for (const Profile& profile : profiles) {
    if (!series_seen_s_.contains(profile.series_id)) fresh.insert(profile.series_id);
  }
  if (series_seen_s_.size() + fresh.size() > limits_.series) {
    return past_limit(422, "series", "the limit of {} series (sets of labels) within an hour is reached",
                      limits_.series);
  }
  for (const Profile& profile : profiles) series_seen_s_[profile.series_id] = now_s;
  return {};
}

// Whoever finds nobody writing writes for all who wait.
Result<size_t> Ingest::commit(Job job) {
  const auto is_due = [&] {
    return queue_.size() >= kFullBatch || std::ranges::any_of(queue_, &Job::is_late);
  };
  std::unique_lock lock(mutex_);
  queue_.push_back(&job);
  if (is_due()) due_.notify_one();
  written_.wait(lock, [&] { return job.added || !writing_; });
  if (job.added) return *job.added;

  writing_ = true;
  if (const int64_t wait_ns = store_.batch_wait_ns(); wait_ns > 0)
    due_.wait_for(lock, std::chrono::nanoseconds(wait_ns), is_due);
  const std::vector<Job*> jobs = std::exchange(queue_, {});
  lock.unlock();
  Result<std::vector<size_t>> counts;
  try {
    counts = write(jobs);
  } catch (const std::exception& exception) {
    counts = fail("{}", exception.what());
  }
  lock.lock();
  for (size_t i = 0; i < jobs.size(); ++i)
    jobs[i]->added = counts ? Result<size_t>((*counts)[i]) : Failure(counts.error());
  writing_ = false;
  written_.notify_all();
  return *job.added;
}

// Returns how many profiles of each job were new.
Result<std::vector<size_t>> Ingest::write(const std::vector<Job*>& jobs) {
  std::set<Digest> ids;
  std::vector<const Profile*> batch;
  std::vector<size_t> owners;
  for (size_t i = 0; i < jobs.size(); ++i) {
    for (const Profile& profile : *jobs[i]->profiles) {
      if (!ids.insert(profile.id).second) continue;
      batch.push_back(&profile);
      owners.push_back(i);
    }
  }
  HP_TRY(const std::vector<bool> added, store_.add(batch));
  std::vector<size_t> counts(jobs.size());
  for (size_t i = 0; i < batch.size(); ++i) counts[owners[i]] += added[i] ? 1 : 0;
  return counts;
}

}  // namespace hotprobe::server
