// A callspec selects the methods that MonoVM instruments. The app reads it from MONO_DIAGNOSTICS when it
// starts.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace hotprobe::dotnet::mono {

struct Callspec {
  std::string text;                   // as the runtime takes it
  std::vector<std::string> warnings;  // about terms that are valid, but may not do what was meant
};

// Refuses what the runtime refuses, and what it would silently take to mean nothing. Spaces between terms are
// allowed.
Result<Callspec> parse_callspec(std::string_view typed);

// The value of MONO_DIAGNOSTICS that a session with these keywords of kProfilerProvider needs.
std::string diagnostics_value(uint64_t keywords, std::string_view callspec = "");

// Empty if a callspec is safe on that major version of .NET; 0 is an unknown one.
std::string callspec_hazard(int runtime_major);

// With names as MonoVM spells them.
struct HotMethod {
  std::string type;
  std::string method;
  std::string assembly;
  double share = 0;  // of the samples that have it on their stack
};

// Selects the app's own methods among the hot ones. Empty if there are none.
std::string suggest_callspec(std::vector<HotMethod> methods);

}  // namespace hotprobe::dotnet::mono
