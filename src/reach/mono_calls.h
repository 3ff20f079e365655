// MonoVM's calls for `trace`: from a file, or from an app behind a diagnostic port or on a device.
#pragma once

#include "reach/call_sources.h"
#include "reach/connection.h"

namespace hotprobe::reach {

// Whether a TARGET is a file rather than a process.
bool names_trace_file(const std::string& target);

// Checks a callspec, warns of its pitfalls, and returns the app's "MONO_DIAGNOSTICS=..." for it.
Result<std::string> setting_for_callspec(std::string_view typed);

// The arguments must outlive the sources.
Result<std::unique_ptr<CallSource>> open_call_file(const std::string& path,
                                                   const php::trace::Options& options,
                                                   profile::CallNames& names, profile::CallSink& sink);

// `setting` is that of setting_for_callspec(), or empty.
Result<std::unique_ptr<CallSource>> start_mono_calls(Connection target, const std::string& setting,
                                                     const php::trace::Options& options,
                                                     profile::CallNames& names, profile::CallSink& sink);

}  // namespace hotprobe::reach
