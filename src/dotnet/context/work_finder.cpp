#include "dotnet/context/work_finder.h"

#include <algorithm>

#include "dotnet/context/framework.h"

namespace hotprobe::dotnet::context {
namespace {

// From a state machine to the frame that has resumed its box, or has started it.
constexpr size_t kFramesOfPlumbing = 4;

size_t callers_before(size_t frame, size_t count) {
  return frame - std::min(frame, count);
}

bool is_running_task(const Object& task, uint32_t started) {
  const uint32_t flags = task.value<uint32_t>("m_stateFlags").value_or(kTaskCompleted);
  return task.is(kTask) && (flags & (kTaskCompleted | started)) == started;
}

// A command that is being made or changed does not have its text yet.
bool runs_command(const profile::FrameRef& frame) {
  constexpr auto kCommands = std::to_array<std::string_view>(
      {"Microsoft.Data.Sqlite.SqliteCommand", "Microsoft.Data.SqlClient.SqlCommand", "Npgsql.NpgsqlCommand"});
  return frame->class_name == "Microsoft.Data.Sqlite.SqliteDataReader" ||
         (std::ranges::count(kCommands, frame->class_name) > 0 && frame->function.contains("Execute"));
}

}  // namespace

Object WorkFinder::likeliest(size_t callee, size_t caller,
                             const std::function<bool(const Object&)>& fits) const {
  const uint64_t low = sp_of(callee);
  const uint64_t high = caller > 0 && sp_of(caller - 1) > low ? sp_of(caller - 1) : UINT64_MAX;
  // The number of its slots in those frames, and the highest slot.
  std::map<uint64_t, std::pair<size_t, uint64_t>> scores;
  for (const auto& [address, object] : copy_.root_slots()) {
    if (address >= high) continue;
    auto& [count, highest] = scores[object];
    count += address >= low ? 1 : 0;
    highest = std::max(highest, address);
  }
  Object best(copy_, types_, 0);
  for (const auto& [address, score] : scores) {
    const Object candidate = best.at(address);
    if ((!best || score > scores.at(best.address())) && fits(candidate)) best = candidate;
  }
  return best;
}

std::optional<Chain> WorkFinder::above_box(const Entry& entry) {
  const std::string& method = frames_[entry.frame]->raw_name;
  const Object box =
      likeliest(entry.frame, callers_before(entry.frame, kFramesOfPlumbing), [&](const Object& candidate) {
        const Object machine = awaiters_.state_machine_of(candidate);
        if (!machine || machine.value<int32_t>(kStateField).value_or(kRunningState) != kRunningState)
          return false;
        const std::string& name = machine.type().name;
        return method.starts_with(name) && method.find_first_of(".[", name.size()) == name.size();
      });
  if (!box) return is_request_loop(method) ? of_request(entry) : std::nullopt;
  Chain chain;
  awaiters_.climb(box, chain);
  chain.frames.erase(chain.frames.begin());
  return chain;
}

// The dispatcher has the next continuation and its task side by side in its frame.
std::optional<Chain> WorkFinder::above_continuation(const Entry& entry) {
  const Object task = likeliest(entry.runner, entry.runner,
                                [](const Object& candidate) { return candidate.is(kRuntimeAsyncTask); });
  if (!task) return std::nullopt;
  const auto slots = copy_.root_slots();
  Chain chain;
  for (const wire::RootSlot& slot : slots) {
    const auto before = std::ranges::find(slots, slot.address - sizeof slot.object, &wire::RootSlot::address);
    if (slot.object != task.address() || slot.address < sp_of(entry.runner) || before == slots.end())
      continue;
    Chain listed;
    awaiters_.add_continuations(task.at(before->object), listed);
    // The one that runs can be there too, and has one more frame.
    if (!listed.frames.empty() && listed.frames.front()->raw_name == frames_[entry.frame]->raw_name)
      listed.frames.erase(listed.frames.begin());
    if (chain.frames.empty() && chain.request == 0) chain = std::move(listed);
  }
  if (chain.request == 0) awaiters_.climb(awaiters_.next_after(task), chain);
  return chain;
}

std::optional<Chain> WorkFinder::of_request(const Entry& entry) {
  const Object protocol = likeliest(entry.frame, callers_before(entry.frame, kFramesOfPlumbing),
                                    [](const Object& candidate) { return candidate.is(kHttpProtocol); });
  return protocol ? std::optional(Chain{.request = protocol.address()}) : std::nullopt;
}

std::optional<Chain> WorkFinder::chain_above(const Entry& entry) {
  if (entry.kind == Entry::Kind::box) return above_box(entry);
  if (entry.kind == Entry::Kind::continuation) return above_continuation(entry);
  if (entry.kind == Entry::Kind::request) return of_request(entry);
  const Object task = likeliest(entry.runner, callers_before(entry.runner, 1), [](const Object& candidate) {
    return is_running_task(candidate, kTaskDelegateInvoked);
  });
  if (!task) return std::nullopt;
  Chain chain;
  awaiters_.climb(task, chain);
  return chain;
}

Object WorkFinder::command(const std::optional<Entry>& entry) const {
  // A command that has ended stays on the stack while it resumes the method that awaited it.
  const auto work = frames_.begin() + static_cast<ptrdiff_t>(entry ? entry->frame : 0);
  const auto outermost =
      static_cast<size_t>(std::find_if(work, frames_.end(), runs_command) - frames_.begin());
  if (outermost == frames_.size()) return {copy_, types_, 0};
  const auto innermost = static_cast<size_t>(
      std::find_if(frames_.rbegin(), frames_.rend(), runs_command).base() - frames_.begin() - 1);
  const Object found = likeliest(innermost, outermost, [](const Object& candidate) {
    return candidate["_commandText"] || candidate["_command"];
  });
  return found["_command"] ? found["_command"] : found;
}

}  // namespace hotprobe::dotnet::context
