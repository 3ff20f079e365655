#include "php/fpm_log.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "php/server_request.h"
#include "profile/request_spans.h"

namespace hotprobe::php {
namespace {

constexpr int64_t kShortestLogPeriodNs = 500 * kMicrosecond;
constexpr int64_t kFirstLogPeriodNs = 2 * kMillisecond;
constexpr int64_t kLongestLogPeriodNs = 5 * kMillisecond;
constexpr int64_t kSlowingEveryNs = kSecond;
constexpr size_t kLongestLoggedUri = 256;
constexpr size_t kMaxEnded = 100'000;
constexpr uint64_t kMaxUnseen = 1'000'000;
constexpr uint32_t kLeastStatus = 100, kHighestStatus = 999;

}  // namespace

FpmLog::FpmLog()
    : began_ns_(unix_ns()),
      period_ns_(kFirstLogPeriodNs),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void FpmLog::run(const std::stop_token& stop) {
  // They are to wake the thread that samples.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    read_all();
    waking_.wait_for(lock, stop, std::chrono::nanoseconds(period_ns_), [] { return false; });
  }
}

void FpmLog::watch(const Worker& worker) {
  const std::scoped_lock lock(mutex_);
  workers_[worker.pid] = {worker};
  read_all();
}

std::vector<FpmLog::Entry> FpmLog::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(ended_, {});
}

void FpmLog::stop() {
  thread_ = {};
  read_all();
  for (auto& [pid, followed] : workers_) end(followed, unix_ns(), std::string(profile::kUnfinishedStatus));
}

void FpmLog::read_all() {
  const int64_t now_ns = unix_ns();
  std::map<pid_t, std::vector<Range>> slots;
  for (const auto& [pid, followed] : workers_)
    slots[followed.worker.board_pid].push_back({followed.worker.slot, FpmProgress::kBytes});
  for (auto& [board_pid, ranges] : slots) {
    ProcessMemory memory(board_pid);
    board_.begin(memory);
    std::ranges::sort(ranges, {}, &Range::address);
    board_.fetch(ranges);
    for (auto entry = workers_.begin(); entry != workers_.end();) {
      Followed& followed = entry->second;
      const std::string_view slot = board_.rest_from({followed.worker.slot, FpmProgress::kBytes});
      const bool stays = followed.worker.board_pid != board_pid ||
                         (!slot.empty() && follow(followed, FpmProgress::parse(slot), now_ns));
      if (!stays) end(followed, now_ns, "");
      entry = stays ? std::next(entry) : workers_.erase(entry);
    }
  }
  if (now_ns < next_slowing_ns_) return;
  if (next_slowing_ns_ != 0) period_ns_ = std::min(period_ns_ * 5 / 4, kLongestLogPeriodNs);
  next_slowing_ns_ = now_ns + kSlowingEveryNs;
}

// False once the slot is no longer this worker's.
bool FpmLog::follow(Followed& followed, const FpmProgress& progress, int64_t now_ns) {
  if (progress.ns_pid != followed.worker.ns_pid || progress.number < followed.told) return false;
  if (!followed.told) {
    // Of a worker that is younger than the capture, all requests count.
    const bool is_past = progress.is_over && progress.start_ns < began_ns_;
    followed.told =
        followed.worker.is_newborn ? 0 : progress.number - (is_past || progress.number == 0 ? 0 : 1);
  }
  if (std::optional<Entry>& open = followed.open; open && open->number != progress.number) {
    // The length is its own until the next has ended too.
    const int64_t told_end_ns = open->start_ns + progress.last_duration_ns;
    const bool is_own =
        progress.number == open->number + 1 && !progress.is_over && told_end_ns <= progress.start_ns;
    end(followed, is_own ? told_end_ns : std::min((open->end_ns + now_ns) / 2, progress.start_ns), "");
  }
  if (progress.number > *followed.told && progress.has_headers) begin(followed, progress, now_ns);
  if (!followed.open) return true;
  followed.open->end_ns = now_ns;
  if (!progress.is_over) return true;
  ProcessMemory memory(followed.worker.pid);
  own_.begin(memory);
  const std::string_view code =
      own_.bytes(followed.worker.globals.sapi + followed.worker.status_offset, sizeof(uint32_t));
  const uint32_t status = code.empty() ? 0 : field<uint32_t>(code, 0);
  // The next request begins with 200.
  const bool is_still_over = own_.word(followed.worker.slot + FpmProgress::kNumber) == progress.number;
  end(followed, progress.start_ns + progress.last_duration_ns,
      is_still_over && status >= kLeastStatus && status <= kHighestStatus ? std::to_string(status) : "");
  return true;
}

void FpmLog::begin(Followed& followed, const FpmProgress& progress, int64_t now_ns) {
  const Worker& worker = followed.worker;
  ProcessMemory memory(worker.pid);
  own_.begin(memory);
  std::string_view method = own_.c_string(worker.slot + worker.method.address, worker.method.size);
  // In a layout that we do not know, a part of the query could lie there.
  if (method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != npos) method = "";
  const auto uri = read_latest_uri(own_, worker.globals, followed.context, kLongestLoggedUri);
  const bool is_same = own_.word(worker.slot + FpmProgress::kNumber) == progress.number;
  // A connection that sent nothing has no method. One that is just being answered may be told at the next
  // read.
  if (!progress.is_over && (!uri || method.empty() || !is_same)) return;
  const bool is_known = uri && is_same;
  const uint64_t missed = std::min(progress.number - *followed.told - 1, kMaxUnseen);
  followed.told = progress.number;
  if (const uint64_t unseen = missed + (is_known || (is_same && method.empty()) ? 0 : 1);
      unseen > 0 && ended_.size() < kMaxEnded)
    ended_.push_back({.pid = worker.pid, .start_ns = now_ns, .end_ns = now_ns, .unseen = unseen});
  if (missed > 0) {
    period_ns_ = std::max(period_ns_ * 3 / 4, kShortestLogPeriodNs);
    next_slowing_ns_ = now_ns + kSlowingEveryNs;
  }
  if (!is_known || method.empty()) return;
  // On a connection that is kept open, a request is accepted as soon as the one before has ended.
  const bool has_waited = !progress.is_over && keeps_connection(own_, worker.globals);
  followed.open = {worker.pid, progress.number, endpoint_from(method, *uri),
                   has_waited ? progress.stage_start_ns : progress.start_ns, now_ns};
}

void FpmLog::end(Followed& followed, int64_t end_ns, std::string status) {
  std::optional<Entry> entry = std::exchange(followed.open, std::nullopt);
  if (!entry || ended_.size() >= kMaxEnded) return;
  entry->end_ns = std::max(end_ns, entry->start_ns);
  entry->status = std::move(status);
  ended_.push_back(std::move(*entry));
}

}  // namespace hotprobe::php
