// What can be known about an attach without touching the target. `doctor` shows each check; `record` fails,
// or turns to the other engine, with the same words.
#pragma once

#include <span>

#include "dotnet/clr/staging.h"
#include "dotnet/runtime/detect.h"
#include "target/process.h"

namespace hotprobe::dotnet::clr {

constexpr std::string_view kRingName = "hotprobe-ring";

// The runtime has a profiling interface, its owner has not switched that off, and it has room for us.
Result<> check_profiling_allowed(const target::Process& process, const runtime::Runtime& runtime);

// EBUSY while another hotprobe is attached. It waits a moment for one that is leaving.
Result<> check_not_attached(const target::Process& process, const runtime::Runtime& runtime,
                            std::span<const target::Mapping> maps);

// Call it after check_not_attached(), since our own probe handles the signal too.
Result<> check_signal_free(const target::Process& process);

// The probe and the runtime each need a thread, and the process must still be able to start its own.
Result<> check_thread_room(const target::Process& process);

// Says from where the probe would be loaded.
Result<std::string> check_loadable(const target::Process& process, std::span<const Place> places);

bool is_attached(const runtime::Runtime& runtime, std::span<const target::Mapping> maps);

Failure already_attached(const target::Process& process);
Failure signal_taken(const target::Process& process);
Failure other_profiler_loaded(const target::Process& process);
Failure nowhere_to_load(const target::Process& process, std::string_view reasons);

}  // namespace hotprobe::dotnet::clr
