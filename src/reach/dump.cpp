#include "reach/dump.h"

#include <algorithm>
#include <future>
#include <ranges>

#include "analysis/summary.h"
#include "base/stop_signals.h"
#include "files/runtime_tables.h"
#include "profile/own_code.h"
#include "profile/shared_names.h"
#include "reach/process.h"
#include "watch/close_looks.h"

namespace hotprobe::reach {
namespace {

// Several looks tell a thread that is stuck from one that passes through, and leave time to detach within 1
// s.
constexpr double kLooksPerSecond = 20;
constexpr int64_t kDumpChunkNs = 10 * kSecond;

bool is_starved(const analysis::Summary& summary) {
  return std::ranges::count(summary.findings(), analysis::kind::kStarvation, &analysis::Finding::kind) > 0;
}

// The counter takes a second to come, so only a starved pool is asked. Sampling goes on meanwhile.
profile::Recording stop_with_queue_length(const runtime::Subject& subject, capture::Capture& capture) {
  const auto cancelled = [&] {
    return !capture.run_until(Deadline::after(10 * kMillisecond), stop_requested) || stop_requested();
  };
  const Result<double> length = subject.instance->work_queue()->read_length(subject, cancelled);
  profile::Recording last = capture.stop();
  if (length) {
    last.counters.push_back({last.end_ns, std::string(profile::kPoolQueueCounter), *length});
  } else {
    last.notes.emplace(last.notes.begin(),
                       "the length of the pool's queue is unknown: " + length.error().message);
  }
  return last;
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
  std::vector<profile::AwaitedLock> locks = watch::read_locks(subject, summary, capture.get());
  const bool asks_queue = subject.instance->work_queue() != nullptr && is_starved(summary);
  // The probe takes a third of a second to leave, and a large heap as long to search.
  std::future<profile::Waits> awaits;
  if (reader != nullptr)
    awaits = std::async(std::launch::async, [&] {
      return watch::read_awaits(subject, request.own, /*counts_exactly=*/true, stop_requested);
    });
  store(asks_queue ? stop_with_queue_length(subject, *capture) : capture->stop());
  if (taken && reader != nullptr && subject.process.alive()) {
    profile::Waits waits = awaits.get();
    // A slow target names its methods only after the capture has ended.
    if (locks.empty()) locks = watch::read_locks(subject, summary, nullptr);
    watch::confirm_waiters(locks, summary);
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
