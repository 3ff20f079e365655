// The kinds of events that can be imported, and what a session must ask the runtime for to get them.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotprobe::dotnet::events {

constexpr std::string_view kSamplerProvider = "Microsoft-DotNETCore-SampleProfiler";

struct Wanted {
  bool samples = false;  // of kSamplerProvider, which needs no keywords
  bool alloc = false;
  bool lock = false;
  bool exception = false;
  bool gc = false;
  bool jit = false;
  bool loads = false;     // of assemblies and types
  bool messages = false;  // of exceptions, which can hold anything
  bool requests = false;  // an extension takes these, from providers of their own
  bool throws = false;    // only a count of exceptions

  static Wanted everything() { return {true, true, true, true, true, true, true}; }
};

// For kRuntimeProvider.
struct Subscription {
  uint64_t keywords = 0;
  uint32_t level = 4;
};

// `with_code` adds the events that name new code. They need the verbose level, at which `gc` also costs what
// `alloc` does; a session of their own avoids that. A `runtime_major` of 0 is unknown.
Subscription subscription_for(const Wanted& wanted, int runtime_major, bool with_code);

}  // namespace hotprobe::dotnet::events
