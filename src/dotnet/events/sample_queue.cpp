#include "dotnet/events/sample_queue.h"

#include <algorithm>
#include <array>

#include "dotnet/names/type_spelling.h"
#include "profile/runtime_spans.h"

namespace hotprobe::dotnet::events {

using namespace profile;

namespace {

// A thread blocks only in native code, so under one of the framework's waits or a call out of managed code.
bool may_block(const Frame& leaf) {
  constexpr auto kWaits = std::to_array<std::string_view>({"Wait", "Sleep", "Join", "Enter", "Acquire"});
  if (leaf.kind != FrameKind::managed) return leaf.kind != FrameKind::dynamic;
  if (leaf.class_name.starts_with("Interop") || leaf.function == "EventLoop") return true;
  return leaf.class_name.starts_with("System.Threading.") && !leaf.function.contains("Spin") &&
         std::ranges::any_of(kWaits, [&](std::string_view word) { return leaf.function.contains(word); });
}

}  // namespace

uint32_t SampleQueue::keep_stack(const nettrace::Event& event) {
  if (event.stack_key >= by_key_.size()) by_key_.resize(event.stack_key + 1);
  uint32_t& known = by_key_[event.stack_key];
  if (known != 0 && (event.stack_key != 0 || (event.stack.empty() && stacks_[known - 1].size == 0)) &&
      stacks_[known - 1].process == event.process)
    return known - 1;
  stacks_.push_back({.start = static_cast<uint32_t>(addresses_.size()),
                     .size = static_cast<uint32_t>(event.stack.size()),
                     .process = event.process,
                     .may_be_cut = may_be_cut(event)});
  addresses_.insert(addresses_.end(), event.stack.begin(), event.stack.end());
  known = stacks_.size();
  return known - 1;
}

void SampleQueue::forget_stack_keys() {
  by_key_.clear();
  learnt_ = {};
}

void SampleQueue::learn_root(const nettrace::Event& event, ThreadKey thread, int64_t time_ns) {
  constexpr size_t kMostRemembered = 1 << 18;
  if (learnt_.size() > kMostRemembered) learnt_.clear();
  if (event.stack_key != 0 && !learnt_.insert(thread << 32 | event.stack_key).second) return;
  namer_.name(event.process, event.stack, time_ns, frames_);
  rejoiner_.learn(thread, frames_, !may_be_cut(event));
}

StackNamer::Validity SampleQueue::name_frames(const KeptStack& stack, int64_t time_ns) {
  return namer_.name(stack.process, std::span(addresses_).subspan(stack.start, stack.size), time_ns, frames_);
}

StackId SampleQueue::named_stack(const Entry& entry, std::span<const std::string> types) {
  KeptStack& stack = stacks_[entry.sample.stack];
  if (stack.validity.holds_at(entry.sample.time_ns) && stack.type == entry.type &&
      (!stack.may_be_cut || stack.thread == entry.thread))
    return stack.named;
  stack.validity = name_frames(stack, entry.sample.time_ns);
  stack.type = entry.type;
  stack.thread = entry.thread;
  if (stack.may_be_cut && (namer_.is_unknown(frames_.front()) || !rejoiner_.rejoin(entry.thread, frames_)))
    frames_.insert(frames_.begin(), builder_.marker_frame(kTruncatedName));
  // From .NET 9 on, the event comes from inside the managed code that dispatches exceptions.
  while (entry.sample.event == Event::exception && frames_.size() > 1 &&
         builder_.frame(frames_.back()).class_name == "System.Runtime.EH")
    frames_.pop_back();
  if (frames_.empty()) frames_.push_back(builder_.marker_frame("[no managed frames]"));
  if (state_by_leaf_) {
    const auto [known, is_new] = blocking_.try_emplace(frames_.back());
    if (is_new) known->second = may_block(builder_.frame(frames_.back()));
    stack.blocks = known->second;
  }
  if (entry.type != kNoType) {
    const auto [frame, is_new] = type_frames_.try_emplace(entry.type);
    if (is_new) {
      const std::string& type = types[entry.type];
      frame->second =
          builder_.intern_frame({.function = type.empty() ? "[unknown type]" : names::display_type_name(type),
                                 .module = std::string(kTypeModule),
                                 .kind = FrameKind::synthetic});
    }
    frames_.push_back(frame->second);
  }
  return stack.named = builder_.intern_stack(frames_);
}

void SampleQueue::flush(std::span<const std::string> types) {
  if (live_) {
    namer_.forget();
    for (const Entry& entry : entries_) {
      if (!learnt_.insert(entry.thread << 32 | entry.sample.stack).second) continue;
      const KeptStack& stack = stacks_[entry.sample.stack];
      name_frames(stack, entry.sample.time_ns);
      rejoiner_.learn(entry.thread, frames_, !stack.may_be_cut);
    }
  }
  // Stacks that differ only in their addresses within methods are one stay.
  std::vector<Sample>& added = builder_.chunk().samples;
  std::unordered_map<ThreadKey, size_t> last_wall;
  for (const Entry& entry : entries_) {
    Sample sample = entry.sample;
    sample.stack = named_stack(entry, types);
    if (sample.event == Event::wall) {
      if (state_by_leaf_)
        sample.state = stacks_[entry.sample.stack].blocks ? ThreadState::waiting : ThreadState::running;
      const auto [last, is_new] = last_wall.try_emplace(entry.thread, added.size());
      if (!is_new) {
        Sample& before = added[last->second];
        if (before.stack == sample.stack && before.state == sample.state &&
            before.time_ns + before.weight == sample.time_ns) {
          before.weight += sample.weight;
          before.count += sample.count;
          continue;
        }
        last->second = added.size();
      }
    }
    builder_.add_sample(entry.thread, sample);
  }
  entries_.clear();
  addresses_.clear();
  stacks_.clear();
  type_frames_.clear();
  forget_stack_keys();
}

}  // namespace hotprobe::dotnet::events
