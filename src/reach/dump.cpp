#include "reach/dump.h"

#include <algorithm>
#include <future>
#include <ranges>
#include <set>

#include "analysis/summary.h"
#include "analysis/thread_dump.h"
#include "base/stop_signals.h"
#include "files/runtime_tables.h"
#include "profile/own_code.h"
#include "reach/process.h"

namespace hotprobe::reach {
namespace {

// Several looks tell a thread that is stuck from one that passes through, and leave time to detach within 1
// s.
constexpr double kLooksPerSecond = 20;
constexpr int64_t kBetweenLockReadingsNs = 60 * kMillisecond;
constexpr int64_t kDumpChunkNs = 10 * kSecond;

bool is_starved(const analysis::Summary& summary) {
  return std::ranges::count(summary.findings(), analysis::kStarvation, &analysis::Finding::kind) > 0;
}

// The counter takes a second to come, so only a starved pool is asked. Sampling goes on meanwhile.
profile::Recording stop_with_queue_length(const runtime::Subject& subject, capture::Capture& capture) {
  const auto cancelled = [&] {
    return !capture.run_until(Deadline::after(10 * kMillisecond), stop_requested) || stop_requested();
  };
  const Result<double> length = subject.instance->work_queue()->read_length(subject, cancelled);
  profile::Recording last = capture.stop();
  if (length) {
    last.counters.push_back({last.end_ns, std::string(analysis::kPoolQueueCounter), *length});
  } else {
    last.notes.emplace(last.notes.begin(),
                       "the length of the pool's queue is unknown: " + length.error().message);
  }
  return last;
}

// Twice, since locks are read one after another, and can change hands meanwhile.
std::vector<profile::AwaitedLock> read_locks(const runtime::Subject& subject,
                                             const runtime::WaitReader& reader,
                                             const analysis::Summary& summary, capture::Capture& capture) {
  const std::vector<profile::Waiter> waiting = analysis::threads_at_locks(summary);
  if (waiting.empty()) return {};
  std::vector<profile::AwaitedLock> locks =
      reader.read_locks(subject, waiting).value_or(std::vector<profile::AwaitedLock>());
  capture.run_until(Deadline::after(kBetweenLockReadingsNs), stop_requested);
  for (const profile::AwaitedLock& later :
       reader.read_locks(subject, waiting).value_or(std::vector<profile::AwaitedLock>())) {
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

profile::Waits read_awaits(const runtime::Subject& subject, const runtime::WaitReader& reader,
                           const DumpRequest& request) {
  Result<profile::Waits> waits = reader.read_awaits(subject, stop_requested);
  if (!waits) {
    const Error& error = waits.error();
    return {.notes = {fmt::format("awaits and lock owners are missing: {}{}{}", error.message,
                                  error.fix.empty() ? "" : ". Fix: ", error.fix)}};
  }
  const auto mark_owners = subject.instance->owner_marker(subject);
  for (profile::AwaitGroup& group : waits->awaits) {
    profile::Recording holder{.frames = std::move(group.frames)};
    if (mark_owners) mark_owners(holder);
    profile::claim_own_code(holder.frames, request.own);
    group.frames = std::move(holder.frames);
  }
  return std::move(*waits);
}

Result<> sample_stacks(const runtime::Subject& subject, const DumpRequest& request,
                       const Listener<DumpRequest>& answer) {
  if (request.stacks.arguments || request.stacks.native) return fail_usage("--args and --native are for PHP");
  runtime::Options options{.own = request.own};
  options.rates.wall_hz = kLooksPerSecond;
  HP_TRY(const auto capture, capture::Capture::start(subject, options));
  analysis::Summary summary(files::frame_rules());
  Result<> taken;
  const auto store = [&](profile::Recording chunk) {
    summary.add(chunk);
    if (taken) taken = answer(std::move(chunk));
  };
  capture->pump(request.duration_ns, kDumpChunkNs, stop_requested, store);
  store(capture->cut());
  const runtime::WaitReader* reader = subject.instance->waits();
  std::vector<profile::AwaitedLock> locks;
  if (reader != nullptr) locks = read_locks(subject, *reader, summary, *capture);
  const bool asks_queue = subject.instance->work_queue() != nullptr && is_starved(summary);
  // The probe takes a third of a second to leave, and a large heap as long to search.
  std::future<profile::Waits> awaits;
  if (reader != nullptr)
    awaits = std::async(std::launch::async, [&] { return read_awaits(subject, *reader, request); });
  store(asks_queue ? stop_with_queue_length(subject, *capture) : capture->stop());
  if (taken && reader != nullptr && subject.process.alive()) {
    profile::Waits waits = awaits.get();
    confirm_waiters(locks, summary);
    waits.locks = std::move(locks);
    taken = answer(std::move(waits));
  }
  return taken ? check_left_clean(summary.facts()) : taken;
}

}  // namespace

Result<> serve(const Target& target, const DumpRequest& request, const Listener<DumpRequest>& answer) {
  HP_TRY(const LocalProcess found, find_process(target));
  const runtime::StackDumper* dumper = found.subject.instance->dumper();
  if (dumper == nullptr) return sample_stacks(found.subject, request, answer);
  // A command that has only just started has no stack yet.
  if (found.launch) sleep_ns(request.duration_ns);
  HP_TRY(runtime::Dump dump, dumper->dump(found.subject, request.stacks));
  for (runtime::ThreadDump& thread : dump.groups | std::views::join) {
    for (runtime::DumpFrame& each : thread.frames) profile::claim_own_code({&each.frame, 1}, request.own);
  }
  return answer(runtime::DescribedDump{found.subject.entry(), std::move(dump)});
}

}  // namespace hotprobe::reach
