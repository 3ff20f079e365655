#include "reach/heap.h"

#include "base/messages.h"
#include "base/oom.h"
#include "base/text.h"
#include "dotnet/heap/gcdump.h"
#include "reach/local_runtime.h"
#include "reach/php_heap.h"
#include "reach/resident_memory.h"

namespace hotprobe::reach {
namespace {

// A thread's stack counts against our own limit, though little of it becomes memory.
constexpr uint64_t kUntouchedStackBytes = 8 << 20;

void tell_pause(const dotnet::heap::Pause& pause) {
  const std::string duration = format_duration(pause.duration_ns);
  if (pause.goes_on) return print_warning("the process has been paused for " + duration + ", and still is");
  print_notice("The process was paused for up to " + duration + ".");
}

Result<NamedHeap> take_dotnet_heap(const Target& target, const HeapRequest& request,
                                   const Listener<HeapRequest>& answer, dotnet::heap::Pause& pause) {
  HP_TRY(const Connection runtime, connect(target));
  if (!request.force) HP_CHECK(check_spin_loops(runtime));
  if (const auto room = runtime.endpoint->memory(); room && room->holds_us && !request.force)
    limit_own_growth(room->headroom_bytes / 2 + kUntouchedStackBytes);
  HP_CHECK(answer(Reached{runtime.description}));

  HP_CHECK(runtime.resume());
  print_notice(fmt::format("Taking the heap of {}; it pauses for a full collection.", runtime.description));
  const dotnet::heap::LiveOptions options{
      .route = request.route,
      .buffer_mb = request.buffer_mb,
      .force = request.force,
      .timeout_ns = request.timeout_ns,
      .cancelled = stop_requested,
      .progress = [](int64_t objects) { show_progress(format_count(objects) + " objects"); },
      .notice = print_notice};
  Result<heap::Graph> graph = dotnet::heap::take_heap(*runtime.endpoint, runtime.info, options, pause);
  clear_progress();
  if (!graph) return Failure(graph.error());
  return NamedHeap{std::move(*graph), runtime.description, runtime.info.entry_assembly,
                   static_cast<int32_t>(runtime.info.pid)};
}

Result<> take_heap(const Target& target, const HeapRequest& request, const Listener<HeapRequest>& answer,
                   dotnet::heap::Pause& pause) {
  // The graph can take gigabytes. The kernel would pick the larger target to kill, or the whole container.
  be_first_oom_victim();
  // First, since a dump takes memory in the target.
  const std::optional<profile::ResidentMemory> resident = resident_memory_of(target);
  HP_TRY(std::optional<NamedHeap> taken, take_php_heap(target, request, answer, pause));
  const bool is_php = taken.has_value();
  if (!taken) {
    HP_TRY(taken, take_dotnet_heap(target, request, answer, pause));
  }
  // First, so that the pause was not in vain if --why fails.
  if (request.saves) {
    const auto send = [&](std::string_view bytes) {
      return bytes.empty() ? Result<>() : answer(HeapRequest::Piece{std::string(bytes)});
    };
    HP_CHECK(dotnet::heap::write_gcdump(taken->graph, {taken->program, taken->pid, unix_ns()}, send));
    HP_CHECK(answer(HeapRequest::Piece{}));
  }
  files::HeapReport report{.subject = taken->subject, .pause = pause, .resident = resident};
  HP_CHECK(report.describe(taken->graph, request.why, request.explains_largest));
  if (const heap::Totals& totals = report.totals; is_php) {
    report.notes.push_back(
        fmt::format("{:.1f}% of its bytes could not be reached: cycles that await the collector, or what an "
                    "extension keeps",
                    100.0 * static_cast<double>(totals.unreachable_bytes) /
                        static_cast<double>(std::max<int64_t>(totals.bytes, 1))));
  }
  return answer(std::move(report));
}

}  // namespace

Result<> serve(const Target& target, const HeapRequest& request, const Listener<HeapRequest>& answer) {
  dotnet::heap::Pause pause;
  Result<> taken = files::within_memory([&] { return take_heap(target, request, answer, pause); });
  if (!taken && pause.duration_ns > 0) {
    tell_pause(pause);
    std::ignore = answer(pause);
  }
  return taken;
}

}  // namespace hotprobe::reach
