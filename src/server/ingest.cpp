#include "server/ingest.h"

#include <algorithm>
#include <set>

#include "profile/file_format.h"
#include "server/packing.h"
#include "server/sample_labels.h"

namespace hotprobe::server {
namespace {

// So many uploads are unpacked at once, each within kSmallBytes; one more may take the whole limit.
constexpr size_t kUnpackedAtOnce = 64;
constexpr uint64_t kSmallBytes = 4 << 20;
constexpr int64_t kLongestWaitNs = 20 * kSecond;
constexpr int64_t kSeriesMemoryS = 3600;
constexpr int64_t kEndpointMemoryS = 86'400;
// So many services can be at their limit at once.
constexpr size_t kServicesFullOfSeries = 10;
constexpr size_t kServicesFullOfEndpoints = 1000;
// Half, so that the next batch is unpacked while this one is written.
constexpr size_t kFullBatch = kUnpackedAtOnce / 2;
// An agent sends only a few uploads at a time. If each waited for a batch, one with many processes would fall
// ever further behind.
constexpr int64_t kLateS = 3;

}  // namespace

Ingest::Ingest(Store& store, const Limits& limits, DropLog& drops)
    : store_(store),
      limits_(limits),
      drops_(drops),
      series_({limits.series, kServicesFullOfSeries * limits.series, kSeriesMemoryS}),
      endpoints_({kMaxEndpoints, kServicesFullOfEndpoints * kMaxEndpoints, kEndpointMemoryS}),
      details_({kMaxEndpoints, kServicesFullOfEndpoints * kMaxEndpoints, kEndpointMemoryS}),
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
  HP_REQUIRE(admit_series(upload, prepared->profiles));
  const uint64_t without_path = admit_endpoints(upload, prepared->profiles);

  const Profile& first = prepared->profiles.front();
  Receipt receipt{.partial = prepared->partial,
                  .labels = first.labels,
                  .has_own_time = first.time_s == first.recording.start_ns / kSecond};
  for (const Profile& profile : prepared->profiles) {
    receipt.from_s = std::min(receipt.from_s, profile.time_s);
    receipt.to_s = std::max(receipt.to_s, profile.time_s + profile.sums.duration_ns / kSecond + 1);
  }
  const Result<size_t> added = commit({&prepared->profiles, upload.now_s - receipt.to_s >= kLateS});
  if (!added) return reject(503, "the upload is not stored: {}", added.error().message);
  if (*added > 0) drops_.add(Drop::path, upload.service, without_path);
  receipt.profiles = *added;
  receipt.duplicates = prepared->profiles.size() - *added;
  return receipt;
}

Outcome<> Ingest::admit_series(const Upload& upload, const std::vector<Profile>& profiles) {
  std::set<uint64_t> keys;
  for (const Profile& profile : profiles)
    keys.insert(ByteReader(bytes_of(profile.series_id)).read<uint64_t>());
  if (series_.admit(upload.service, std::vector(keys.begin(), keys.end()), upload.now_s)) return {};
  return past_limit(
      422, "series",
      "the limit of series (sets of labels) within an hour is reached: {} for a service, and {} for all",
      limits_.series, kServicesFullOfSeries * limits_.series);
}

uint64_t Ingest::admit_endpoints(const Upload& upload, std::vector<Profile>& profiles) {
  const auto admission_to = [&](Quota& quota) {
    return [&quota, &upload](std::string_view name) {
      const uint64_t key = std::hash<std::string_view>()(name);
      return quota.admit(upload.service, {&key, 1}, upload.now_s);
    };
  };
  uint64_t capped = 0;
  for (Profile& profile : profiles)
    capped += cap_endpoints(profile.recording, admission_to(endpoints_), admission_to(details_));
  return capped;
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
