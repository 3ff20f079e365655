#include "dotnet/heap/live.h"

#include <algorithm>

#include "base/text.h"
#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/session.h"
#include "dotnet/heap/dump_reader.h"
#include "dotnet/nettrace/reader.h"

namespace hotprobe::dotnet::heap {
namespace {

constexpr uint64_t kRuntimeKeywords = 0x1980001;  // collect now, walk the heap, describe and name the types
constexpr uint64_t kMonoKeywords = 0xC900001;     // collect now, walk the heap, roots, class names
constexpr uint32_t kVerbose = 5;
constexpr uint64_t kRundownOfModules = 0x108;
constexpr int kFirstMonoWithRuntimeRoute = 8;

// The runtime takes only what it fills, and at most this.
constexpr uint32_t kLargestBufferMb = 4095;
constexpr int kFirstToForgetTypes = 6;
constexpr uint32_t kPhoneBufferMb = 256;
constexpr uint32_t kLeastBufferMb = 16;
constexpr int64_t kAnswerNs = 10 * kSecond;
// Once objects flow, a silence means that the end was dropped.
constexpr int64_t kSilenceNs = 10 * kSecond;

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

Failure too_large(const Error& error, ipc::Endpoint& endpoint, uint32_t buffer_mb, const LiveOptions& options,
                  uint32_t wanted_mb) {
  const std::string message = fmt::format("{}; the buffer was {} MiB", error.message, buffer_mb);
  if (const auto room = endpoint.memory(); room && buffer_mb < wanted_mb) {
    return fail_with_fix(
        fmt::format("{}, because {} has only {} left of its memory limit of {}", message, endpoint.name(),
                    format_bytes(room->headroom_bytes), format_bytes(room->limit_bytes)),
        "raise the limit (a dump needs about 32 bytes an object and 12 a reference, twice over), "
        "or accept the risk that it is killed with --force");
  }
  if (options.buffer_mb || buffer_mb < kLargestBufferMb)
    return fail_with_fix(message, "give more with --buffersize");
  return fail("{}, the most that the runtime allows", message);
}

Failure no_dump(bool from_mono, const LiveOptions& options) {
  return fail_with_fix(
      fmt::format("the runtime sent no heap dump in {}", format_duration(options.patience_ns)),
      from_mono
          ? "from .NET 8, MonoVM's own provider needs MONO_DIAGNOSTICS=--diagnostic-mono-profiler=enable; "
            "CoreCLR does not have it"
          : "end any other heap dump of it, or wait longer with --timeout; MonoVM before .NET 8 needs "
            "--provider mono");
}

}  // namespace

Result<Graph> take_heap(ipc::Endpoint& endpoint, const ipc::ProcessInfo& process,
                        const LiveOptions& options) {
  const bool from_mono = options.route == Route::automatic
                             ? is_phone(process) && process.major() < kFirstMonoWithRuntimeRoute
                             : options.route == Route::mono;
  const uint32_t wanted_mb =
      options.buffer_mb.value_or(is_phone(process) ? kPhoneBufferMb : kLargestBufferMb);
  HP_TRY(const uint32_t buffer_mb,
         eventpipe::choose_buffer_mb(endpoint, {wanted_mb, kLeastBufferMb, options.force}));
  if (!from_mono) HP_CHECK(forget_named_types(endpoint));

  const ipc::Provider provider =
      from_mono ? ipc::Provider{std::string(kMonoProvider), kMonoKeywords, kVerbose}
                : ipc::Provider{std::string(kRuntimeProvider), kRuntimeKeywords, kVerbose};
  // The whole dump comes in one burst, which may be faster than we read it.
  eventpipe::RelayLimits limits;
  limits.buffer_bytes = std::max(limits.buffer_bytes, size_t{buffer_mb} << 20);
  // CoreCLR collects and walks before it answers.
  HP_TRY(eventpipe::Session session, eventpipe::Session::start(endpoint,
                                                               {.buffer_mb = buffer_mb,
                                                                .rundown = true,
                                                                .rundown_keywords = kRundownOfModules,
                                                                .providers = {provider}},
                                                               Deadline::after(options.patience_ns), limits));

  DumpReader dumps({0});
  nettrace::Reader reader(dumps);
  Deadline silence = Deadline::after(options.patience_ns);
  const auto consume = [&](std::string_view bytes) -> Result<> {
    HP_CHECK(reader.push(bytes));
    if (!dumps.has_begun()) return {};
    options.progress(dumps.objects_so_far());
    if (dumps.objects_so_far() > 0) silence = Deadline::after(std::min(kSilenceNs, options.patience_ns));
    return {};
  };
  HP_TRY(const eventpipe::Ending ending, session.run(consume, [&] {
    return dumps.has_ended_dump() || reader.lost_events() > 0 || silence.passed() || options.cancelled();
  }));
  // Else the next dump of dotnet-gcdump has no type names. Ours is good even if this fails.
  if (!from_mono && process.major() < kFirstToForgetTypes && ending == eventpipe::Ending::stopped)
    std::ignore = forget_named_types(endpoint);

  const std::vector<DumpInfo> found = dumps.list();
  const auto whole = std::ranges::find_if(found.rbegin(), found.rend(),
                                          [](const DumpInfo& dump) { return dump.problem.empty(); });
  if (whole != found.rend()) return dumps.take(whole->number);
  if (ending != eventpipe::Ending::stopped)
    return fail("the heap dump is incomplete: {}", eventpipe::describe(ending, endpoint));
  if (options.cancelled()) return fail("stopped before the heap dump was complete");
  if (found.empty()) return no_dump(from_mono, options);
  const Error error = dumps.take(found.back().number).error();
  return found.back().lost_events ? too_large(error, endpoint, buffer_mb, options, wanted_mb)
                                  : Failure(error);
}

}  // namespace hotprobe::dotnet::heap
