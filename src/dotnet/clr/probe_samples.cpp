#include "dotnet/clr/probe_samples.h"

#include "arch/instructions.h"

namespace hotprobe::dotnet::clr {
namespace {

using wire::Origin;

profile::ThreadState to_model(wire::ThreadState state) {
  if (state == wire::ThreadState::asleep) return profile::ThreadState::waiting;
  return state == wire::ThreadState::running ? profile::ThreadState::running : profile::ThreadState::runnable;
}

}  // namespace

class ProbeSamples::Sample : public sampling::RawSample {
 public:
  Sample(ProbeSamples& owner, SampleRecord record, sampling::ThreadKey of)
      : RawSample(of, record.sample.time_ns,
                  sizeof record + record.stack_bytes.size() + record.objects.size()),
        owner_(owner),
        record_(std::move(record)) {}

  bool try_to_name(sampling::Urgency urgency) override {
    if (waits_for_lock_) return true;
    owner_.code_.set_patient(urgency == sampling::Urgency::can_wait);
    if (!walk_) walk_ = owner_.walk(record_);
    if (!walk_) return false;
    const bool in_helper = walk_->managed_ip != 0 && record_.sample.state == wire::ThreadState::asleep &&
                           record_.sample.origin != Origin::native_call;
    waits_for_lock_ = in_helper ? owner_.code_.calls_lock(walk_->managed_ip) : false;
    return waits_for_lock_.has_value();
  }

  void deliver(sampling::Pipeline& pipeline) override {
    const wire::Sample& sample = record_.sample;
    context::SampleContext& context = owner_.context_;
    if (sample.origin == Origin::signal) context.name_runtime(*walk_, thread, sample.in_pause != 0);
    const bool lacks_tail = sample.native_call != 0 && sample.origin != Origin::signal;
    if (sample.native_call != 0 && !lacks_tail) owner_.tails_.remember(sample.native_call, walk_->frames);
    if (sample.cpu_ns == 0 && sample.state == wire::ThreadState::not_asked) return;

    if (*waits_for_lock_) walk_->frames.push_back(owner_.builder_.marker_frame(profile::kLockWaitName));
    context::SampleContext::Described described =
        context.describe(walk_->frames, walk_->places, record_.objects);
    if (sample.cpu_ns > 0) {
      pipeline.add_cpu(
          *this, sample.cpu_ns,
          lacks_tail ? owner_.tails_.complete(sample.native_call, described.frames) : described.frames,
          described.tags);
    }
    if (sample.state == wire::ThreadState::not_asked) return;
    if (sample.origin == Origin::unchanged)
      return pipeline.wall().observe_state(thread, sample.wall_time_ns, to_model(sample.state), false);
    context.observe_wall(
        pipeline.wall(),
        {thread, sample.thread, sample.wall_time_ns, sample.registers[wire::kSp], record_.stack_bytes},
        to_model(sample.state), std::move(described), record_.objects);
  }

 private:
  ProbeSamples& owner_;
  SampleRecord record_;
  std::optional<unwind::Walk> walk_;
  std::optional<bool> waits_for_lock_;
};

std::unique_ptr<sampling::RawSample> ProbeSamples::wrap(SampleRecord record, sampling::ThreadKey thread) {
  return std::make_unique<Sample>(*this, std::move(record), thread);
}

std::optional<unwind::Walk> ProbeSamples::walk(const SampleRecord& record) {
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

}  // namespace hotprobe::dotnet::clr
