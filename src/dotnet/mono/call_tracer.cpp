#include "dotnet/mono/call_tracer.h"

#include "base/text.h"
#include "dotnet/events/code_events.h"
#include "dotnet/mono/decode.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::mono {
namespace {

using profile::Outcome;

constexpr uint32_t kThrowEventId = 80;  // of the runtime provider
constexpr uint8_t kFilterClause = 1;
constexpr size_t kLongestText = 256;
constexpr size_t kMaxCallees = 1 << 20;
constexpr size_t kMaxThreadNames = 65536;

bool is_call_event(EventId id) {
  return id >= EventId::enter && id <= EventId::exception_leave;
}

uint64_t leading_id(const nettrace::Event& event) {
  return ByteReader(event.payload).read<uint64_t>();
}

std::string short_text(ByteReader& reader) {
  return valid_utf8(nettrace::read_text(reader).substr(0, kLongestText));
}

}  // namespace

void CallTracer::survey(const nettrace::Event& event) {
  const auto id = static_cast<EventId>(event.type->id);
  const bool is_ours = event.type->provider == kProfilerProvider;
  saw_provider_ |= is_ours;
  if (is_ours && is_call_event(id)) {
    saw_calls_ = true;
    judge_.add(event.thread, id, leading_id(event));
  } else if (is_ours && id == EventId::thread_name) {
    ByteReader reader(event.payload);
    const auto thread = reader.read<uint64_t>();
    if (thread_names_.size() < kMaxThreadNames) thread_names_[thread] = short_text(reader);
  } else {
    methods_.add(event);
  }
}

void CallTracer::on_start(const nettrace::TraceInfo& info) {
  pointer_size_ = info.pointer_size;
  options_.process.runtime = "dotnet";
  if (options_.process.pid == 0) options_.process.pid = options_.process.ns_pid = info.pid;
}

CallStack& CallTracer::stack_of(uint64_t thread) {
  if (last_stack_ != nullptr && last_thread_ == thread) return *last_stack_;
  auto found = stacks_.find(thread);
  if (found == stacks_.end()) {
    // MonoVM's thread ids are addresses, which mean nothing to a reader.
    profile::Lane lane{.id = names_.next_lane_id(), .process = options_.process};
    lane.thread_id = static_cast<uint32_t>(lane.id);
    if (const auto name = thread_names_.find(thread); name != thread_names_.end())
      lane.thread_name = name->second;
    found = stacks_.try_emplace(thread, std::move(lane), options_.max_depth, sink_, gaps_).first;
  }
  last_thread_ = thread;
  return *(last_stack_ = &found->second);
}

const profile::Callee* CallTracer::callee_of(uint64_t method) {
  if (const auto found = callees_.find(method); found != callees_.end()) return found->second;
  if (callees_.size() >= kMaxCallees) callees_.clear();
  profile::Frame frame = methods_.frame(method);
  saw_unnamed_ |= methods_.find(method) == nullptr;
  const bool selected = !options_.selects || options_.selects(frame);
  return callees_[method] = selected ? &names_.callee(std::move(frame)) : nullptr;
}

bool CallTracer::names_handlers() const {
  const int major = methods_.runtime_major() != 0 ? methods_.runtime_major() : options_.runtime_major;
  return judge_.verdict(major) == UnwindStyle::names_the_handler;
}

void CallTracer::on_event(const nettrace::Event& event, int64_t time_ns) {
  if (has_loss_) apply_loss(&event, time_ns);
  if (event.type->provider == kProfilerProvider) return on_profiler_event(event, time_ns);
  if (event.type->provider != events::kRuntimeProvider) return;
  if (event.type->id == kThrowEventId) {
    ByteReader reader(event.payload);
    std::string description = short_text(reader);
    if (const std::string message = short_text(reader); options_.with_messages && !message.empty())
      description += ": " + message;
    on_throw(event, std::move(description), time_ns);
  } else if (const uint64_t method = methods_.add(event)) {
    callees_.erase(method);
  }
}

void CallTracer::on_profiler_event(const nettrace::Event& event, int64_t time_ns) {
  latest_ns_ = std::max(latest_ns_, time_ns);
  const auto id = static_cast<EventId>(event.type->id);
  if (is_call_event(id) || id == EventId::begin_invoke || id == EventId::end_invoke) {
    if (event.payload.size() >= sizeof(uint64_t))
      on_method_event(id, leading_id(event), stack_of(event.thread), time_ns);
  } else if (id == EventId::exception_throw) {
    on_throw(event, "", time_ns);
  } else if (id == EventId::exception_clause) {
    on_clause(event, time_ns);
  } else if (id == EventId::thread_stopped) {
    end_thread(leading_id(event), time_ns);
  } else if (const uint64_t method = methods_.add(event)) {
    // A dynamic method's id is used again, so the name that holds is the latest so far.
    callees_.erase(method);
  }
}

void CallTracer::on_method_event(EventId id, uint64_t method, CallStack& stack, int64_t time_ns) {
  if (id == EventId::begin_invoke) return stack.begin_invoke(method, time_ns);
  if (id == EventId::end_invoke) return stack.end_invoke(method, time_ns);
  if (id == EventId::exception_leave) {
    threw_in_call_ = true;
    return names_handlers() ? stack.resume_in(method, time_ns) : stack.leave(method, Outcome::threw, time_ns);
  }
  if (names_handlers()) stack.settle_throw();
  if (id == EventId::enter) return stack.enter(method, callee_of(method), time_ns);
  stack.leave(method, id == EventId::leave ? Outcome::returned : Outcome::tail_called, time_ns);
}

void CallTracer::on_throw(const nettrace::Event& event, std::string description, int64_t time_ns) {
  std::vector<uint64_t> methods;
  methods.reserve(event.stack.size());
  for (const uint64_t address : event.stack) methods.push_back(methods_.owner_of(address));
  CallStack& stack = stack_of(event.thread);
  threw_in_call_ |= stack.has_open_calls();
  stack.start_throw(std::move(methods), std::move(description), time_ns);
}

void CallTracer::on_clause(const nettrace::Event& event, int64_t time_ns) {
  ByteReader reader(event.payload);
  const auto kind = reader.read<uint8_t>();
  const auto index = reader.read<uint32_t>();
  const auto method = reader.read<uint64_t>();
  reader.skip(sizeof(uint64_t));
  // A finally block also runs without an exception.
  if (read_pointer(reader, pointer_size_) == 0) return;
  saw_clause_ = true;
  if (!names_handlers()) return;
  CallStack& stack = stack_of(event.thread);
  if (kind == kFilterClause) return stack.run_filter();
  stack.run_clause(method, index, time_ns);
}

void CallTracer::end_thread(uint64_t thread, int64_t time_ns) {
  const auto found = stacks_.find(thread);
  if (found == stacks_.end()) return;
  found->second.abandon(time_ns);
  sink_.close(found->second.lane());
  stacks_.erase(found);
  last_stack_ = nullptr;
}

void CallTracer::on_loss(std::optional<int64_t> ticks, uint64_t events) {
  loss_ticks_ = has_loss_ ? std::nullopt : ticks;
  lost_events_ += events;
  has_loss_ = true;
}

// Any start or end may be missing, so no call is carried across the gap.
void CallTracer::apply_loss(const nettrace::Event* next, int64_t time_ns) {
  has_loss_ = false;
  CallStack& stack = stack_of(next != nullptr ? next->thread : last_thread_);
  if (next != nullptr && loss_ticks_ == next->ticks) {
    stack.abandon(0);
  } else {
    for (auto& [thread, other] : stacks_) other.abandon(0);
  }
  if (const uint64_t events = std::exchange(lost_events_, 0); events > 0)
    sink_.drop(stack.lane(), time_ns, (events + 1) / 2);
}

void CallTracer::reach(int64_t time_ns) {
  for (const auto& [thread, stack] : stacks_) sink_.reach(stack.lane(), time_ns);
}

void CallTracer::finish() {
  if (has_loss_) apply_loss(nullptr, latest_ns_);
  while (!stacks_.empty()) end_thread(stacks_.begin()->first, latest_ns_);
}

std::vector<std::string> CallTracer::notes() const {
  std::vector<std::string> notes;
  if (saw_unnamed_) {
    notes.emplace_back(
        "some methods have no name: they were compiled before the session, and the trace has no rundown");
  }
  if (gaps_.without_start > 0) {
    notes.push_back(fmt::format("calls left out because they began before the trace or in a gap of it: {}",
                                format_count(static_cast<int64_t>(gaps_.without_start))));
  }
  if (gaps_.without_end > 0) {
    notes.push_back(fmt::format("calls that had no end of their own, so that their times are estimates: {}",
                                format_count(static_cast<int64_t>(gaps_.without_end))));
  }
  if (threw_in_call_ && !saw_clause_ && names_handlers()) {
    notes.emplace_back(
        "an exception that an untraced method caught can leave later calls under the wrong caller; "
        "--diagnostic-mono-profiler=exception in the app's MONO_DIAGNOSTICS prevents that");
  }
  return notes;
}

}  // namespace hotprobe::dotnet::mono
