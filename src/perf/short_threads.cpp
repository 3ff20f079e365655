#include "perf/short_threads.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace hotprobe::perf {
namespace {

constexpr int64_t kBurstNs = kMillisecond;
constexpr int64_t kMeanGapNs = 20 * kMillisecond;
constexpr int64_t kLongestGapNs = 10 * kMeanGapNs;
constexpr int64_t kShortLifeNs = kSecond;
constexpr int64_t kQuietNs = 5 * kSecond;
constexpr size_t kMaxBurstParents = 16;
// The first sample also stands for what the thread will use after its last, which is half a period on
// average.
constexpr double kFirstWeight = 1.5;

}  // namespace

int64_t ShortThreads::switch_events(bool on) {
  const int64_t before_ns = monotonic_ns();
  for (const auto& [tid, parent] : parents_) {
    for (const Fd& event : parent.events)
      ioctl(event.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }
  return std::midpoint(before_ns, monotonic_ns());
}

void ShortThreads::take_burst(double share) {
  if (parents_.empty() || !next_burst_.passed()) return;
  if (std::bernoulli_distribution(share)(random_)) {
    const int64_t on_ns = switch_events(true);
    sleep_ns(kBurstNs);
    const int64_t off_ns = switch_events(false);
    const int64_t gap_ns = std::min(on_ns - covered_ns_, kLongestGapNs);
    scale_ = (1 + static_cast<double>(gap_ns) / static_cast<double>(off_ns - on_ns)) / share;
  }
  covered_ns_ = monotonic_ns();
  next_burst_ = Deadline::after(std::uniform_int_distribution(kMeanGapNs / 2, kMeanGapNs * 3 / 2)(random_));
}

void ShortThreads::note_start(const Record& record) {
  const auto heir = heirs_.find(record.parent_tid);
  const uint32_t ancestor = heir != heirs_.end() ? heir->second.parent : record.parent_tid;
  if (const auto parent = parents_.find(ancestor); parent != parents_.end()) {
    parent->second.last_birth_ns = record.time_ns;
    heirs_.try_emplace(record.tid, Heir{ancestor});
  } else {
    births_[record.tid] = {record.parent_tid, record.time_ns};
  }
}

void ShortThreads::note_end(const Record& record, const OpenEvents& open) {
  heirs_.erase(record.tid);
  const auto birth = births_.extract(record.tid);
  if (!birth || parents_.size() >= kMaxBurstParents) return;
  const uint32_t tid = birth.mapped().parent;
  if (parents_.contains(tid) || heirs_.contains(tid)) return;
  std::vector<Fd> events = open(tid);
  if (events.empty()) return;
  for (const Fd& event : events) {
    if (uint64_t id = 0; ioctl(event.get(), PERF_EVENT_IOC_ID, &id) == 0) parent_of_event_[id] = tid;
  }
  if (parents_.empty()) covered_ns_ = monotonic_ns();
  parents_[tid] = {std::move(events), record.time_ns};
}

// False if the other kind of event counts this thread.
bool ShortThreads::weigh(Record& sample) {
  const auto parent = parent_of_event_.find(sample.event_id);
  if (parent == parent_of_event_.end()) return !heirs_.contains(sample.tid);
  if (sample.tid == parent->second) return false;
  // Its start is not reported while the other events rest.
  Heir& heir = heirs_.try_emplace(sample.tid, Heir{parent->second}).first->second;
  if (heir.parent != parent->second) return false;
  const double weight = heir.sampled_by.insert(sample.event_id).second ? kFirstWeight : 1;
  sample.period_ns = std::llround(static_cast<double>(sample.period_ns) * weight * scale_);
  return true;
}

void ShortThreads::forget_the_quiet(int64_t now_ns) {
  std::erase_if(births_, [&](const auto& entry) { return now_ns - entry.second.time_ns > kShortLifeNs; });
  const auto is_quiet = [&](const auto& entry) { return now_ns - entry.second.last_birth_ns > kQuietNs; };
  if (std::erase_if(parents_, is_quiet) == 0) return;
  std::erase_if(parent_of_event_, [&](const auto& entry) { return !parents_.contains(entry.second); });
  std::erase_if(heirs_, [&](const auto& entry) { return !parents_.contains(entry.second.parent); });
}

void ShortThreads::sort_out(std::vector<Record>& records, const OpenEvents& open) {
  std::vector<Record> kept;
  for (Record& record : records) {
    if (record.kind == Record::Kind::thread_start) note_start(record);
    if (record.kind == Record::Kind::thread_end) note_end(record, open);
    if (record.kind != Record::Kind::sample || weigh(record)) kept.push_back(std::move(record));
  }
  records = std::move(kept);
  forget_the_quiet(monotonic_ns());
}

void ShortThreads::close_events() {
  parents_.clear();
  births_.clear();
}

}  // namespace hotprobe::perf
