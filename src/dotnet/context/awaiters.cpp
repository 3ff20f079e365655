#include "dotnet/context/awaiters.h"

#include <algorithm>

#include "dotnet/context/framework.h"
#include "dotnet/names/method_name.h"
#include "dotnet/pdb/definitions.h"

namespace hotprobe::dotnet::context {
namespace {

constexpr size_t kMaxChainSteps = 512;
constexpr size_t kMaxRemembered = 10'000;
constexpr size_t kMaxListedAwaiters = 8;
constexpr size_t kWordsOfContinuation = 24;

// Objects that only pass the news on, and the field in which each has the next.
constexpr auto kGoBetweens = std::to_array<std::pair<std::string_view, std::string_view>>({
    {kTask, "m_continuationObject"},
    {kDelegate, "_target"},
    {"System.Runtime.CompilerServices.RuntimeAsyncTaskContinuation", "RuntimeAsyncTask"},
    {"System.Runtime.CompilerServices.AsyncMethodBuilderCore+ContinuationWrapper", "_continuation"},
    {"System.Threading.Tasks.AwaitTaskContinuation", "m_action"},
    {"System.Threading.Tasks.ContinueWithTaskContinuation", "m_task"},
});

uint32_t token_of_move_next(const objects::Type& machine) {
  constexpr uint32_t kMaxMethods = 32;
  const pdb::Metadata& metadata = *machine.module->metadata;
  const pdb::Rows rows = pdb::members_of(metadata, machine.row, pdb::Table::method);
  for (uint32_t row = rows.first; row < rows.end && row - rows.first < kMaxMethods; ++row) {
    if (pdb::method_name(metadata, row) == "MoveNext")
      return uint32_t{std::to_underlying(pdb::Table::method)} << 24 | row;
  }
  return 0;
}

void set_line(profile::Frame& frame, std::optional<pdb::SourceLine> line) {
  if (!line) return;
  frame.file = std::move(line->file);
  frame.line = line->line;
}

}  // namespace

std::optional<BoxLayout> layout_of_box(objects::Types& types, const objects::Type& type) {
  if (!type.name.starts_with("System.Runtime.CompilerServices.") || !type.name.ends_with("StateMachineBox`1"))
    return std::nullopt;
  const auto field = types.field(type, "StateMachine");
  objects::TypeRef machine = types.last_type_argument(type);
  return field && machine ? std::optional(BoxLayout{*field, std::move(machine)}) : std::nullopt;
}

void Awaiters::forget_if_full() {
  if (boxes_.size() + machine_frames_.size() + resumptions_.size() < kMaxRemembered) return;
  boxes_.clear();
  machine_frames_.clear();
  resumptions_.clear();
}

Object Awaiters::state_machine_of(const Object& object) {
  if (!object) return object;
  forget_if_full();
  const auto [known, is_new] = boxes_.try_emplace(object.shared_type());
  if (is_new) known->second = layout_of_box(clr_.types(), object.type());
  const std::optional<BoxLayout>& box = known->second;
  if (!box) return object.at(0);
  return box->field.is_reference ? object["StateMachine"] : object.embedded("StateMachine", box->machine);
}

// It has a callback, and as its argument the awaiter's box or a delegate to that.
Object Awaiters::awaiter_of_source(const Object& holder, std::string_view field) {
  for (const uint64_t word : holder.words_at(holder.address_of(field).value_or(0), kWordsOfSource)) {
    Object candidate = holder.at(word);
    if (candidate.is(kDelegate)) candidate = candidate["_target"];
    if (candidate.is(kTask) || state_machine_of(candidate)) return candidate;
  }
  return holder.at(0);
}

Object Awaiters::next_after(const Object& object) {
  if (const Object machine = state_machine_of(object)) {
    // An async iterator hands out each item through a promise of its own.
    if (machine.address_of(kPromiseField)) return awaiter_of_source(machine, kPromiseField);
    if (!object.is(kTask)) return awaiter_of_source(object, "_valueTaskSource");
  }
  for (const auto& [type, field] : kGoBetweens) {
    if (object.is(type)) return object[field];
  }
  // Of several awaiters, the first has most likely started it.
  if (object.is(kList)) {
    for (const uint64_t word : object["_items"].words(1 + kMaxListedAwaiters)) {
      if (const Object item = object.at(word)) return item;
    }
  }
  return object.at(0);
}

profile::FrameRef Awaiters::frame_of_machine(const Object& machine) {
  const int32_t state = std::max(machine.value<int32_t>(kStateField).value_or(kRunningState), kRunningState);
  profile::FrameRef& known = machine_frames_[{machine.shared_type(), state}];
  if (known) return known;
  const objects::Type& type = machine.type();
  if (type.name.empty()) return known = builder_.intern_frame({.function = "[async method]"});
  profile::Frame frame = names::method_frame(
      type.name + pdb::generic_parameters(*type.module->metadata, pdb::Table::type, type.row), "MoveNext",
      type.module->name);
  const pdb::PortablePdb* lines = state >= 0 ? find_pdb_(code_.file_of(*type.module)->path) : nullptr;
  if (lines != nullptr) set_line(frame, lines->find_await(token_of_move_next(type), state));
  return known = builder_.intern_frame(std::move(frame));
}

// Null for those that only wait for a task, and belong to no method.
profile::FrameRef Awaiters::frame_of_continuation(const Object& continuation) {
  constexpr uint64_t kDiagnosticIp = 8;
  const uint64_t resumption = continuation.value<uint64_t>("ResumeInfo").value_or(0);
  forget_if_full();
  if (const auto known = resumptions_.find(resumption); known != resumptions_.end()) return known->second;
  const uint64_t ip = clr_.memory().value(resumption + kDiagnosticIp);
  if (ip == 0) return resumptions_[resumption] = nullptr;
  const std::optional<Code> code = code_.code_at(ip);
  if (!code) return builder_.intern_frame({.function = "[async method]"});
  profile::Frame frame = code->frame();
  const pdb::PortablePdb* lines = code->module ? find_pdb_(code->module->path) : nullptr;
  if (const auto il_offset = code->il_offset_at(ip); il_offset && lines != nullptr)
    set_line(frame, lines->find(code->token, *il_offset));
  profile::FrameRef interned = builder_.intern_frame(std::move(frame));
  if (code->unload_ns == kForEver) resumptions_[resumption] = interned;
  return interned;
}

void Awaiters::add_continuations(Object continuation, Chain& chain) {
  for (size_t steps = 0;
       continuation.is(kContinuation) && steps < kMaxChainSteps && chain.frames.size() < kMaxChainSteps;
       ++steps, continuation = continuation["Next"]) {
    const profile::FrameRef frame = frame_of_continuation(continuation);
    if (!frame) continue;
    chain.frames.push_back(frame);
    if (!is_request_loop(frame->raw_name)) continue;
    for (const uint64_t word : continuation.words(kWordsOfContinuation)) {
      if (continuation.at(word).is(kHttpProtocol)) chain.request = word;
    }
    return;
  }
}

void Awaiters::climb(Object waiting, Chain& chain) {
  for (size_t steps = 0; waiting && chain.request == 0 && steps < kMaxChainSteps;
       ++steps, waiting = next_after(waiting)) {
    const Object machine = state_machine_of(waiting);
    if (!machine && !waiting.is(kTask)) continue;
    if (std::ranges::count(chain.tasks, waiting.address()) > 0) return;
    chain.tasks.push_back(waiting.address());
    if (waiting.is(kRuntimeAsyncTask)) add_continuations(waiting["m_stateObject"], chain);
    if (!machine) continue;
    chain.frames.push_back(frame_of_machine(machine));
    if (is_request_loop(machine.type().name)) chain.request = machine.value<uint64_t>(kThisField).value_or(0);
  }
}

}  // namespace hotprobe::dotnet::context
