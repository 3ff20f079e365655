#include "watch/close_looks.h"

#include <algorithm>
#include <set>

#include "analysis/thread_dump.h"
#include "base/stop_signals.h"
#include "profile/own_code.h"

namespace hotprobe::watch {
namespace {

constexpr int64_t kBetweenLockReadingsNs = 60 * kMillisecond;

bool has_ended(const auto& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

// Twice, since locks are read one after another, and can change hands meanwhile.
std::vector<profile::AwaitedLock> read_locks(const runtime::Subject& subject,
                                             const analysis::Summary& summary, profile::ChunkSource* source) {
  const runtime::WaitReader* reader = subject.instance->waits();
  const std::vector<profile::Waiter> waiting = analysis::threads_at_locks(summary);
  if (reader == nullptr || waiting.empty()) return {};
  std::vector<profile::AwaitedLock> locks =
      reader->read_locks(subject, waiting).value_or(std::vector<profile::AwaitedLock>());
  const Deadline again = Deadline::after(kBetweenLockReadingsNs);
  if (source != nullptr) source->run_until(again, stop_requested);
  if (source == nullptr) sleep_ns(again.remaining_ns());
  for (const profile::AwaitedLock& later :
       reader->read_locks(subject, waiting).value_or(std::vector<profile::AwaitedLock>())) {
    const auto lock = std::ranges::find(locks, later.address, &profile::AwaitedLock::address);
    if (lock == locks.end() || lock->owner != later.owner) continue;
    std::ranges::copy_if(later.waiters, std::back_inserter(lock->lasting_waiters),
                         [&](uint32_t waiter) { return std::ranges::count(lock->waiters, waiter) > 0; });
  }
  return locks;
}

// A thread may have gone on to other work before the locks were read, and still have one on its stack.
void confirm_waiters(std::span<profile::AwaitedLock> locks, const analysis::Summary& summary) {
  std::set<uint32_t> waiting;
  for (const profile::Waiter& waiter : analysis::threads_at_locks(summary))
    waiting.insert(waiter.thread.ns_id);
  for (profile::AwaitedLock& lock : locks)
    std::erase_if(lock.lasting_waiters, [&](uint32_t id) { return !waiting.contains(id); });
}

profile::Waits read_awaits(const runtime::Subject& subject, std::span<const std::string> own,
                           bool counts_exactly, const std::function<bool()>& cancelled) {
  Result<profile::Waits> waits = subject.instance->waits()->read_awaits(subject, counts_exactly, cancelled);
  if (!waits) {
    const Error& error = waits.error();
    return {.notes = {fmt::format("awaits and lock owners are missing: {}{}{}", error.message,
                                  error.fix.empty() ? "" : ". Fix: ", error.fix)}};
  }
  const auto mark_owners = subject.instance->owner_marker(subject);
  for (profile::AwaitGroup& group : waits->awaits) {
    profile::Recording holder{.frames = std::move(group.frames)};
    if (mark_owners) mark_owners(holder);
    profile::claim_own_code(holder.frames, own);
    group.frames = std::move(holder.frames);
  }
  return std::move(*waits);
}

CloseLooks::CloseLooks(const runtime::Subject* subject, analysis::FrameRules frame_rules,
                       std::vector<std::string> own)
    : subject_(subject != nullptr && subject->instance->waits() != nullptr ? subject : nullptr),
      frame_rules_(frame_rules),
      own_(std::move(own)) {}

void CloseLooks::begin_search() {
  running_ = std::async(std::launch::async, [this] {
    Search search{unix_ns()};
    search.waits = read_awaits(*subject_, own_, /*counts_exactly=*/false,
                               [this] { return is_over_ || stop_requested(); });
    search.ended_ns = unix_ns();
    return search;
  });
}

void CloseLooks::take_search() {
  if (!running_.valid() || !has_ended(running_)) return;
  Search search = running_.get();
  if (!subject_->process.alive() || stop_requested()) search.waits = {};
  latest_ = search;
  if (subject_->process.alive() && !stop_requested()) searches_.push_back(std::move(search));
}

void CloseLooks::tend(double share, int64_t every_ns) {
  if (subject_ == nullptr) return;
  take_search();
  // One look cannot tell a queue from a burst.
  if (has_seen_queue_)
    std::tie(share, every_ns) = std::pair(std::max(share, 0.02), std::min(every_ns, 2 * kSecond));
  const auto turn_ns = static_cast<int64_t>(static_cast<double>(latest_.ended_ns - latest_.began_ns) / share);
  if (!running_.valid() && unix_ns() - latest_.began_ns >= std::max(turn_ns, every_ns)) begin_search();
}

const profile::Waits* CloseLooks::awaits_after(int64_t time_ns, profile::ChunkSource& source) {
  if (subject_ == nullptr) return nullptr;
  while (latest_.began_ns < time_ns) {
    if (!running_.valid()) begin_search();
    if (!source.run_until(Deadline::after(10 * kMillisecond), stop_requested) || stop_requested())
      running_.wait();
    take_search();
  }
  return &latest_.waits;
}

void CloseLooks::look_at_locks(const analysis::Summary& summary, profile::ChunkSource& source) {
  if (subject_ == nullptr) return;
  confirm_waiters(locks_, summary);
  deadlocks_ = analysis::find_deadlocks(summary, locks_);
  locks_ = read_locks(*subject_, summary, &source);
}

void CloseLooks::add_to(profile::Recording& chunk) {
  if (subject_ == nullptr) return;
  take_search();
  for (const Search& search : std::exchange(searches_, {})) {
    has_seen_queue_ = analysis::add_awaits(chunk, search.began_ns + (search.ended_ns - search.began_ns) / 2,
                                           search.waits.awaits, frame_rules_);
    for (const std::string& text : search.waits.notes) {
      if (std::ranges::count(chunk.notes, text, &profile::Note::text) == 0) chunk.notes.push_back({text});
    }
  }
  for (const analysis::Finding& deadlock : std::exchange(deadlocks_, {}))
    analysis::add_deadlock(chunk, chunk.start_ns, deadlock);
}

}  // namespace hotprobe::watch
