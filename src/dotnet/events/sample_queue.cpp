#include "dotnet/events/sample_queue.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "dotnet/events/blocking.h"
#include "dotnet/names/type_spelling.h"
#include "profile/dimensions.h"
#include "profile/runtime_spans.h"

namespace hotprobe::dotnet::events {

using namespace profile;

namespace {

// Where a lock is managed code, as Lock is, and Monitor from .NET 11, the event comes from deep inside it.
bool is_inside_lock(const Frame& frame) {
  constexpr auto kClasses = std::to_array<std::string_view>(
      {"System.Diagnostics.Tracing.NativeRuntimeEventSource", "System.Threading.Lock",
       "System.Threading.Monitor", "System.Threading.ObjectHeader"});
  return frame.kind == FrameKind::stub || std::ranges::count(kClasses, frame.class_name) > 0;
}

bool passes_exception_on(const Frame& frame) {
  return frame.class_name == "System.Runtime.ExceptionServices.ExceptionDispatchInfo";
}

bool is_inside_await(const Frame& frame) {
  return passes_exception_on(frame) || frame.class_name.starts_with("System.Runtime.CompilerServices.") ||
         frame.class_name.starts_with("System.Threading.Tasks.");
}

// The processor raises these, at an instruction that is no call.
bool is_fault(std::string_view type) {
  return type == "System.NullReferenceException" || type == "System.DivideByZeroException";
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

void SampleQueue::label_last(const Labels& labels) {
  if (label_sets_.size() > Dimensions::kMaxLabelSets && !label_ids_.contains(labels)) return;
  const auto [known, is_new] = label_ids_.try_emplace(labels, label_sets_.size());
  if (is_new) label_sets_.push_back(labels);
  entries_.back().sample.labels = known->second;
}

void SampleQueue::forget_stack_keys() {
  by_key_.clear();
  learnt_ = {};
}

void SampleQueue::learn_root(const nettrace::Event& event, ThreadKey thread, int64_t time_ns) {
  constexpr size_t kMaxRemembered = 1 << 18;
  if (learnt_.size() > kMaxRemembered) learnt_.clear();
  if (event.stack_key != 0 && !learnt_.insert(thread << 32 | event.stack_key).second) return;
  namer_.name(event.process, event.stack, time_ns, frames_);
  stitcher_.learn(thread, frames_, !may_be_cut(event));
}

StackNamer::Validity SampleQueue::name_frames(const KeptStack& stack, int64_t time_ns) {
  return namer_.name(stack.process, std::span(addresses_).subspan(stack.start, stack.size), time_ns, frames_);
}

void SampleQueue::look_up_new_stacks() {
  for (; looked_up_ < entries_.size(); ++looked_up_) {
    const Sample& sample = entries_[looked_up_].sample;
    if (KeptStack& stack = stacks_[sample.stack]; !std::exchange(stack.looked_up, true))
      name_frames(stack, sample.time_ns);
  }
}

void SampleQueue::end_at_thrower(const Entry& entry, std::string_view type) {
  KeptStack& stack = stacks_[entry.sample.stack];
  uint32_t depth = 0;
  // From .NET 9 on, the event comes from inside the managed code that dispatches exceptions.
  for (; frames_.size() > 1 && frames_.back()->class_name == "System.Runtime.EH"; ++depth) frames_.pop_back();
  if (depth >= stack.size) return;
  stack.rethrows = passes_exception_on(*frames_.back());
  // An await shows as the method that awaits, not as the framework's helpers.
  while (stack.rethrows && frames_.size() > 1 && is_inside_await(*frames_.back())) frames_.pop_back();
  stack.site = frames_.back();
  if (stack.rethrows || !is_fault(type) || frames_.back()->line == 0) return;
  const profile::FrameRef exact =
      namer_.name_fault(stack.process, addresses_[stack.start + depth], entry.sample.time_ns);
  if (exact->name() == frames_.back()->name()) frames_.back() = exact;
}

StackId SampleQueue::named_stack(const Entry& entry, std::span<const std::string> types) {
  KeptStack& stack = stacks_[entry.sample.stack];
  if (stack.validity.holds_at(entry.sample.time_ns) && stack.type == entry.type &&
      stack.event == entry.sample.event && (!stack.may_be_cut || stack.thread == entry.thread))
    return stack.named;
  stack.validity = name_frames(stack, entry.sample.time_ns);
  stack.type = entry.type;
  stack.event = entry.sample.event;
  stack.thread = entry.thread;
  if (stack.may_be_cut &&
      (frames_.front()->kind == FrameKind::unknown || !stitcher_.rejoin(entry.thread, frames_)))
    frames_.insert(frames_.begin(), builder_.marker_frame(kTruncatedName));
  if (entry.sample.event == Event::exception) end_at_thrower(entry, types[entry.type]);
  while (entry.sample.event == Event::lock && frames_.size() > 1 && is_inside_lock(*frames_.back()))
    frames_.pop_back();
  if (frames_.empty()) frames_.push_back(builder_.marker_frame("[no managed frames]"));
  if (state_by_leaf_) {
    const auto [known, is_new] = blocking_.try_emplace(frames_.back());
    if (is_new) known->second = may_block(*frames_.back());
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

// For an entry that has been named.
bool SampleQueue::is_rethrow(const Entry& entry) const {
  return entry.thrown.likeness != 0 && (entry.thrown.is_rethrow || stacks_[entry.sample.stack].rethrows);
}

void SampleQueue::drop_repeated_throws(std::span<const std::string> types) {
  int64_t latest_ns = 0;
  for (const Entry& entry : entries_) {
    if (entry.thrown.likeness == 0) continue;
    named_stack(entry, types);
    if (!is_rethrow(entry)) rethrows_.note_first_throw(entry.thrown.likeness, entry.sample.time_ns);
    latest_ns = std::max(latest_ns, entry.sample.time_ns);
  }
  std::erase_if(entries_, [&](const Entry& entry) {
    return is_rethrow(entry) && rethrows_.is_repeat(entry.thrown.likeness, entry.thread,
                                                    stacks_[entry.sample.stack].site, entry.sample.time_ns);
  });
  rethrows_.forget_old(latest_ns);
}

// What rounding takes from one sample goes to the next, because an exception weighs only 1.
int64_t SampleQueue::scaled_weight(const Entry& entry) {
  if (entry.scale == 1) return entry.sample.weight;
  const double exact =
      std::min<double>(static_cast<double>(entry.sample.weight) * entry.scale, kHeaviestSample) + rounding_;
  const int64_t weight = std::llround(exact);
  rounding_ = exact - static_cast<double>(weight);
  return weight;
}

void SampleQueue::flush(std::span<const std::string> types) {
  if (live_) {
    constexpr size_t kMaxRememberedCalls = 1 << 15;
    namer_.forget();
    if (stitcher_.size() > kMaxRememberedCalls) stitcher_ = {};
    for (const Entry& entry : entries_) {
      if (!learnt_.insert(entry.thread << 32 | entry.sample.stack).second) continue;
      const KeptStack& stack = stacks_[entry.sample.stack];
      name_frames(stack, entry.sample.time_ns);
      stitcher_.learn(entry.thread, frames_, !stack.may_be_cut);
    }
  }
  drop_repeated_throws(types);
  // Stacks that differ only in their addresses within methods are one stay.
  std::vector<Sample>& added = builder_.chunk().samples;
  std::unordered_map<ThreadKey, size_t> last_wall;
  for (const Entry& entry : entries_) {
    Sample sample = entry.sample;
    sample.stack = named_stack(entry, types);
    sample.weight = scaled_weight(entry);
    sample.labels = builder_.intern_labels(label_sets_[sample.labels]);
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
  looked_up_ = 0;
  addresses_.clear();
  stacks_.clear();
  type_frames_.clear();
  forget_stack_keys();
}

}  // namespace hotprobe::dotnet::events
