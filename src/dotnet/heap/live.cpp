#include "dotnet/heap/live.h"

#include <algorithm>
#include <random>

#include "base/text.h"
#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/code_event_ids.h"
#include "dotnet/eventpipe/safe_rundown.h"
#include "dotnet/heap/dump_reader.h"
#include "dotnet/heap/pause.h"
#include "dotnet/nettrace/reader.h"

namespace hotprobe::dotnet::heap {
namespace {

constexpr uint64_t kRuntimeKeywords = 0x1980001;  // collect now, walk the heap, describe and name the types
constexpr uint64_t kMonoKeywords = 0xC900001;     // collect now, walk the heap, roots, class names
constexpr uint32_t kVerbose = 5;
constexpr uint64_t kRundownOfModules = 0x108;
constexpr int kFirstMonoWithRuntimeRoute = 8;
constexpr int kFirstCoreClrOnPhones = 10;

// The runtime takes only what it fills, and at most this.
constexpr uint32_t kLargestBufferMb = 4095;
constexpr int kFirstToForgetTypes = 6;
constexpr uint32_t kPhoneBufferMb = 256;
constexpr uint32_t kLeastBufferMb = 16;
constexpr int64_t kAnswerNs = 10 * kSecond;
// Once objects flow, a silence means that the end was dropped.
constexpr int64_t kSilenceNs = 10 * kSecond;
// A load context that was only dropped takes one collection to begin its unload, one for the finalizers of
// its objects, and one to die.
constexpr int kCollectionsToUnload = 3;
constexpr int64_t kFinalizersNs = 200 * kMillisecond;
constexpr int64_t kTurnLookNs = 50 * kMillisecond;

bool is_phone(const ipc::ProcessInfo& process) {
  return process.os == "Android" || process.os == "iOS" || process.os == "tvOS" ||
         process.os == "MacCatalyst";
}

// CoreCLR names a type once, and forgets having done so only when a session starts or ends without asking
// for types.
Result<> forget_named_types(ipc::Endpoint& endpoint) {
  const ipc::TracingRequest request{.buffer_mb = 1, .providers = {{std::string(kRuntimeProvider), 0, 1}}};
  HP_TRY(eventpipe::Session session,
         eventpipe::Session::start(endpoint, request, Deadline::after(kAnswerNs)));
  HP_CHECK(session.drain([](std::string_view) { return Result<>(); }));
  return {};
}

// Dumps at once would share the memory, and each would make the runtime walk its heap for the others too.
Result<eventpipe::Claim> await_turn(const ipc::Endpoint& endpoint, const LiveOptions& options) {
  const auto room = endpoint.memory();
  if (!room || options.force) return eventpipe::Claim();
  eventpipe::Claim claim(*room);
  const Deadline deadline = Deadline::after(options.timeout_ns);
  std::random_device chance;  // two that look at the same moment both step back
  for (bool is_first = true; !claim.try_turn(); is_first = false) {
    if (is_first) options.notice("Waiting for another heap dump that takes from the same memory.");
    if (options.cancelled()) return fail("stopped before the heap dump began");
    if (deadline.passed()) {
      return fail_with_fix(
          fmt::format("another heap dump in the cgroup of {} did not end within {}", endpoint.name(),
                      format_duration(options.timeout_ns)),
          "wait longer with --timeout, or accept the risk that memory runs out with --force");
    }
    sleep_ns(kTurnLookNs + chance() % kTurnLookNs);
  }
  return claim;
}

// With --force, this takes away the assemblies that are dead already, which would crash the walk for certain.
Result<> collect_dead_assemblies(ipc::Endpoint& endpoint, const LiveOptions& options, Pause& pause) {
  options.notice("The process may unload assemblies; collecting first, to remove those that are dead.");
  const ipc::TracingRequest request{
      .buffer_mb = 1, .providers = {{std::string(kRuntimeProvider), eventpipe::kKeywordOfCollection}}};
  for (int i = 0; i < kCollectionsToUnload && !options.cancelled(); ++i) {
    HP_TRY(eventpipe::Session session, start_pausing(endpoint, request, options, pause));
    HP_CHECK(session.drain([](std::string_view) { return Result<>(); }));
    add_pause_of_stop(session, pause);
    if (pause.goes_on) return endpoint.explain({.error_number = ETIMEDOUT});
    sleep_ns(kFinalizersNs);
  }
  return {};
}

Result<> check_unloading(ipc::Endpoint& endpoint, const LiveOptions& options, Pause& pause,
                         DumpReader& dumps) {
  HP_TRY(const std::optional<Error> refusal, eventpipe::object_to_heap_walk(endpoint, &dumps));
  if (!refusal) return {};
  return options.force ? collect_dead_assemblies(endpoint, options, pause) : Failure(*refusal);
}

// MonoVM walks after it has answered. CoreCLR walks again for any session that starts while ours is open.
int64_t pause_beyond(int64_t answer_ns, const std::vector<DumpInfo>& dumps) {
  int64_t sum = 0;
  for (const DumpInfo& dump : dumps)
    sum += std::max<int64_t>(0, dump.duration_ns - (dump.number == 1 ? answer_ns : 0));
  return sum;
}

Failure too_large(const Error& error, ipc::Endpoint& endpoint, uint32_t buffer_mb, const LiveOptions& options,
                  uint32_t wanted_mb) {
  const std::string message = fmt::format("{}; the buffer was {} MiB", error.message, buffer_mb);
  if (const auto room = endpoint.memory(); room && buffer_mb < wanted_mb) {
    const bool is_shared = eventpipe::Claim(*room).others_mb() > buffer_mb;
    return fail_with_fix(
        fmt::format("{}, because {} has only {} left of its memory limit of {}{}{}", message, endpoint.name(),
                    format_bytes(room->headroom_bytes), format_bytes(room->limit_bytes),
                    room->holds_us ? ", from which hotprobe takes too" : "",
                    is_shared ? ", and other hotprobe sessions have a part" : ""),
        fmt::format("{}raise the limit (a dump needs about 32 bytes an object and 12 a reference, {}), or "
                    "accept the risk that it is killed with --force",
                    room->holds_us ? "run hotprobe outside its container, " : "",
                    room->holds_us ? "four times over" : "twice over"));
  }
  if (options.buffer_mb || buffer_mb < kLargestBufferMb)
    return fail_with_fix(message, "give more with --buffersize");
  return fail("{}, the most that the runtime allows", message);
}

Failure no_dump(bool from_mono, const LiveOptions& options) {
  return fail_with_fix(
      fmt::format("the runtime sent no heap dump in {}", format_duration(options.timeout_ns)),
      from_mono
          ? "from .NET 8, MonoVM's own provider needs MONO_DIAGNOSTICS=--diagnostic-mono-profiler=enable; "
            "CoreCLR does not have it"
          : "end any other heap dump of it, or wait longer with --timeout; MonoVM before .NET 8 needs "
            "--provider mono");
}

}  // namespace

Result<Graph> take_heap(ipc::Endpoint& endpoint, const ipc::ProcessInfo& process, const LiveOptions& options,
                        Pause& pause) {
  const bool from_mono = options.route == Route::automatic
                             ? is_phone(process) && process.major() < kFirstMonoWithRuntimeRoute
                             : options.route == Route::mono;
  const uint32_t wanted_mb =
      options.buffer_mb.value_or(is_phone(process) ? kPhoneBufferMb : kLargestBufferMb);
  const eventpipe::BufferNeed need{wanted_mb, kLeastBufferMb, options.force};
  HP_TRY(const eventpipe::Claim turn, await_turn(endpoint, options));
  HP_CHECK(eventpipe::choose_buffer_mb(endpoint, need));  // the check below needs memory too
  // Before .NET 9, only the rundown of the check names the modules.
  DumpReader dumps({0});
  if (!from_mono && !(is_phone(process) && process.major() < kFirstCoreClrOnPhones))
    HP_CHECK(check_unloading(endpoint, options, pause, dumps));
  if (!from_mono) HP_CHECK(forget_named_types(endpoint));
  HP_TRY(const uint32_t buffer_mb, eventpipe::choose_buffer_mb(endpoint, need));
  if (options.cancelled()) return fail("stopped before the heap dump began");

  const ipc::Provider provider =
      from_mono ? ipc::Provider{std::string(kMonoProvider), kMonoKeywords, kVerbose}
                : ipc::Provider{std::string(kRuntimeProvider), kRuntimeKeywords, kVerbose};
  const ipc::TracingRequest request{.buffer_mb = buffer_mb,
                                    .rundown = true,
                                    .rundown_keywords = kRundownOfModules,
                                    .providers = {provider},
                                    .forces_buffer = options.force};
  HP_TRY(eventpipe::Session session, start_pausing(endpoint, request, options, pause));
  if (session.answer_ns() > options.timeout_ns) {
    std::ignore = session.drain([](std::string_view) { return Result<>(); });
    add_pause_of_stop(session, pause);
    return fail_with_fix(fmt::format("timed out: the runtime took more than {} to collect and walk its heap",
                                     format_duration(options.timeout_ns)),
                         "wait longer with --timeout");
  }

  nettrace::Reader reader(dumps);
  Deadline silence = Deadline::after(options.timeout_ns);
  const auto consume = [&](std::string_view bytes) -> Result<> {
    HP_CHECK(reader.push(bytes));
    if (!dumps.has_begun()) return {};
    options.progress(dumps.objects_so_far());
    if (dumps.objects_so_far() > 0) silence = Deadline::after(std::min(kSilenceNs, options.timeout_ns));
    return {};
  };
  HP_TRY(const eventpipe::Ending ending, session.run(consume, [&] {
    return dumps.has_ended_dump() || reader.lost_events() > 0 || silence.passed() || options.cancelled();
  }));
  add_pause_of_stop(session, pause);
  // Else the next dump of dotnet-gcdump has no type names. Ours is good even if this fails.
  if (!from_mono && process.major() < kFirstToForgetTypes && ending == eventpipe::Ending::stopped)
    std::ignore = forget_named_types(endpoint);

  const std::vector<DumpInfo> found = dumps.list();
  pause.duration_ns += pause_beyond(session.answer_ns(), found);
  const auto whole = std::ranges::find_if(found.rbegin(), found.rend(),
                                          [](const DumpInfo& dump) { return dump.problem.empty(); });
  if (whole != found.rend()) return dumps.take(whole->number);
  if (ending != eventpipe::Ending::stopped)
    return fail("the heap dump is incomplete: {}", eventpipe::describe(ending, endpoint));
  if (options.cancelled()) return fail("stopped before the heap dump was complete");
  if (found.empty()) return no_dump(from_mono, options);
  const Error error = dumps.take(found.back().number).error();
  return found.back().lost_events ? too_large(error, endpoint, session.buffer_mb(), options, wanted_mb)
                                  : Failure(error);
}

}  // namespace hotprobe::dotnet::heap
