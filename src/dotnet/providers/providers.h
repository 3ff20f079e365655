// What a session asks for, in the words of dotnet-trace. Every failure is a usage error that gives the right
// form.
#pragma once

#include <string>
#include <vector>

#include "dotnet/ipc/tracing.h"

namespace hotprobe::dotnet::providers {

struct ProviderFlags {
  std::vector<std::string> providers;  // each "Name[:keywords[:level[:key=value;...]]],..."
  std::vector<std::string> profiles;   // each "name,..."
  std::string clr_events;              // "gc+jit"
  std::string clr_level;
  bool wants_stacks = false;  // the trace is to become a profile
};

// Of its providers, some only serve the others, or are for a library that the process does not use.
struct ChosenProfile {
  std::string name;
  std::vector<std::string> providers;
};

struct ProviderChoice {
  std::vector<ipc::Provider> providers;
  std::vector<ChosenProfile> profiles;
  bool needs_rundown = true;          // false if no event of theirs has a stack worth naming
  std::vector<std::string> warnings;  // what was taken to mean something else
};

// With no flag at all: the runtime's common events. Its sampler, which suspends it, is added only for
// `wants_stacks`.
Result<ProviderChoice> choose_providers(const ProviderFlags& flags);

// "Name:0x1F:4", without the arguments.
std::string describe(const ipc::Provider& provider);

}  // namespace hotprobe::dotnet::providers
