#include "dotnet/clr/sample_queue.h"

#include "arch/instructions.h"

namespace hotprobe::dotnet::clr {
namespace {

using wire::Origin;

constexpr size_t kMaxHeldBytes = size_t{24} << 20;

size_t size_of(const SampleQueue::Item& item) {
  const auto* record = std::get_if<SampleRecord>(&item);
  return sizeof item + (record != nullptr ? record->stack_bytes.size() : 0);
}

profile::ThreadState to_model(wire::ThreadState state) {
  if (state == wire::ThreadState::asleep) return profile::ThreadState::waiting;
  return state == wire::ThreadState::running ? profile::ThreadState::running : profile::ThreadState::runnable;
}

}  // namespace

SampleQueue::SampleQueue(const target::Process& process, profile::RecordingBuilder& builder, CodeTable& code)
    : builder_(builder), code_(code), walker_(process, builder, code), tails_(builder), wall_(builder) {}

void SampleQueue::push(Item item, ThreadKey thread, int64_t time_ns) {
  held_bytes_ += size_of(item);
  waiting_.push_back({std::move(item), thread, time_ns});
}

void SampleQueue::advance(int64_t give_up_before_ns) {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Waiting& first = waiting_.front();
    code_.set_patient(first.time_ns >= give_up_before_ns && held_bytes_ <= kMaxHeldBytes);
    try_to_name(first);
    if (!first.waits_for_lock) break;
    deliver(first);
    held_bytes_ -= size_of(first.item);
  }
  // The others ask their questions now too, so that one round trip answers them all.
  code_.set_patient(true);
  for (Waiting& waiting : waiting_) try_to_name(waiting);
  if (waiting_.empty()) code_.forget_unloaded();
}

std::optional<unwind::Walk> SampleQueue::walk(const SampleRecord& record) {
  const Origin origin = record.sample.origin;
  if (origin == Origin::native_thread || origin == Origin::unchanged) return unwind::Walk();
  if (origin == Origin::unreachable)
    return unwind::Walk{{builder_.intern_frame({.function = "[managed code]"})}};
  if (origin == Origin::unsampled) return unwind::Walk{{builder_.marker_frame("[not sampled]")}};
  const arch::Snapshot snapshot = record.snapshot();
  auto walk = walker_.walk(snapshot);
  if (walk && arch::is_at_spin_hint(snapshot)) walk->frames.push_back(builder_.marker_frame(kSpinWaitName));
  if (walk && record.sample.after_fault != 0)
    walk->frames.back() = builder_.marker_frame("[hardware exception]");
  return walk;
}

void SampleQueue::try_to_name(Waiting& waiting) {
  if (waiting.waits_for_lock) return;
  const auto* record = std::get_if<SampleRecord>(&waiting.item);
  if (!waiting.walk) waiting.walk = record != nullptr ? walk(*record) : unwind::Walk();
  if (!waiting.walk) return;
  const bool in_helper = waiting.walk->managed_ip != 0 && record->sample.state == wire::ThreadState::asleep &&
                         record->sample.origin != Origin::native_call;
  waiting.waits_for_lock = in_helper ? code_.calls_lock(waiting.walk->managed_ip) : false;
}

void SampleQueue::deliver(Waiting& waiting) {
  if (const auto* record = std::get_if<SampleRecord>(&waiting.item)) {
    deliver_sample(record->sample, waiting);
  } else if (const auto* ending = std::get_if<ThreadRoster::Ending>(&waiting.item)) {
    builder_.end_thread(ending->thread, ending->time_ns, ending->exact);
    wall_.forget(ending->thread);
  } else {
    builder_.count_wall_tick();
  }
}

void SampleQueue::deliver_sample(const wire::Sample& sample, Waiting& waiting) {
  std::vector<unwind::FrameKey>& frames = waiting.walk->frames;
  const bool lacks_tail = sample.native_call != 0 && sample.origin != Origin::signal;
  if (sample.native_call != 0 && !lacks_tail) tails_.remember(sample.native_call, frames);
  if (sample.cpu_ns > 0) {
    // The probe's thread and the handler can reach the ring in another order than they read the clock.
    last_cpu_sample_ns_ = std::max(last_cpu_sample_ns_, waiting.time_ns);
    builder_.add_sample(profile::Event::cpu, waiting.thread, last_cpu_sample_ns_, sample.cpu_ns,
                        lacks_tail ? tails_.complete(sample.native_call, frames) : frames);
  }
  if (sample.state == wire::ThreadState::not_asked) return;
  if (sample.origin == Origin::unchanged)
    return wall_.observe(waiting.thread, sample.wall_time_ns, to_model(sample.state));
  if (*waiting.waits_for_lock) frames.push_back(builder_.marker_frame(profile::kLockWaitName));
  wall_.observe(waiting.thread, sample.wall_time_ns, std::move(frames), to_model(sample.state));
}

}  // namespace hotprobe::dotnet::clr
