#include "dotnet/clr/sample_queue.h"

namespace hotprobe::dotnet::clr {
namespace {

constexpr size_t kMaxHeldBytes = size_t{24} << 20;

size_t size_of(const SampleQueue::Item& item) {
  if (const auto* cpu = std::get_if<CpuRecord>(&item)) return sizeof item + cpu->stack_bytes.size();
  if (const auto* wall = std::get_if<WallRecord>(&item))
    return sizeof item + wall->addresses.size() * sizeof(uint64_t);
  return sizeof item;
}

}  // namespace

SampleQueue::SampleQueue(const target::Process& process, profile::RecordingBuilder& builder, CodeTable& code)
    : builder_(builder),
      code_(code),
      walker_(process, builder, code),
      native_code_(builder.marker_frame("[native code]")),
      not_walked_(builder.marker_frame("[not walked]")) {}

void SampleQueue::push(Item item, ThreadKey thread, int64_t time_ns) {
  held_bytes_ += size_of(item);
  waiting_.push_back({std::move(item), thread, time_ns});
}

void SampleQueue::advance(int64_t give_up_before_ns) {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Waiting& first = waiting_.front();
    code_.set_patient(first.time_ns >= give_up_before_ns && held_bytes_ <= kMaxHeldBytes);
    try_to_name(first);
    if (!first.frames) break;
    deliver(first);
    held_bytes_ -= size_of(first.item);
  }
  // The others ask their questions now too, so that one round trip answers them all.
  code_.set_patient(true);
  for (Waiting& waiting : waiting_) try_to_name(waiting);
  if (waiting_.empty()) code_.forget_unloaded();
}

void SampleQueue::try_to_name(Waiting& waiting) {
  if (waiting.frames) return;
  if (const auto* cpu = std::get_if<CpuRecord>(&waiting.item)) {
    waiting.frames = walker_.walk(cpu->snapshot());
    if (waiting.frames && !waiting.frames->empty() && cpu->sample.after_fault != 0)
      waiting.frames->back() = builder_.marker_frame("[hardware exception]");
  } else if (const auto* wall = std::get_if<WallRecord>(&waiting.item)) {
    waiting.frames = wall->addresses.empty()
                         ? std::vector{wall->stack.not_walked != 0 ? not_walked_ : native_code_}
                         : walker_.name(wall->addresses, waiting.time_ns, wall->stack.truncated != 0);
    if (waiting.frames && wall->stack.waits_for_lock != 0) {
      waiting.frames->push_back(builder_.marker_frame(profile::kLockWaitName));
    }
  } else {
    waiting.frames.emplace();
  }
}

void SampleQueue::deliver(const Waiting& waiting) {
  using profile::ThreadState;
  if (const auto* cpu = std::get_if<CpuRecord>(&waiting.item)) {
    builder_.add_sample(profile::Event::cpu, waiting.thread, waiting.time_ns, cpu->sample.weight_ns,
                        *waiting.frames);
  } else if (const auto* wall = std::get_if<WallRecord>(&waiting.item)) {
    const ThreadState state = wall->stack.running != 0 ? ThreadState::running : ThreadState::waiting;
    builder_.observe_wall(waiting.thread, waiting.time_ns, *waiting.frames, state);
  } else if (const auto* ending = std::get_if<ThreadRoster::Ending>(&waiting.item)) {
    builder_.end_thread(ending->thread, ending->time_ns, ending->exact);
  } else {
    builder_.count_wall_tick();
  }
}

}  // namespace hotprobe::dotnet::clr
