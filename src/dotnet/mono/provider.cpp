#include "dotnet/mono/provider.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "dotnet/events/code_events.h"

namespace hotprobe::dotnet::mono {
namespace {

using namespace keyword;

constexpr uint64_t kRuntimeExceptions = 0x8000;
constexpr uint64_t kRuntimeCode = events::kJitKeyword | events::kLoaderKeyword;

constexpr uint64_t kDumpContent = kGc | kHeapDump | kDumpClassNames;
// Only a dump names the types that were loaded before the session. A suspended start has none, and needs
// none.
constexpr uint64_t kNamedAllocations = kAllocations | kTypeLoading | kDumpContent | kCollectNow;

constexpr auto kProfiles = std::to_array<Profile>({
    {"mono-calls", kMethodTracing | kInstrumentation | kExceptions | kThreads,
     kRuntimeCode | kRuntimeExceptions},
    {"mono-alloc", kNamedAllocations | kThreads, kRuntimeCode},
    {"mono-gc", kGc},
    {"mono-startup", kJit | kLoader | kTypeLoading | kGc | kThreads},
    {"mono-lifetimes", kGc | kHandles | kRoots | kFinalization},
    {"mono-heap", kAllocations | kTypeLoading | kDumpContent | kRoots, kRuntimeCode},
    {"mono-heap-now", kDumpContent | kRoots | kCollectNow},
});

constexpr auto kKeywordNames = std::to_array<std::pair<std::string_view, uint64_t>>({
    {"gc", kGc},
    {"handles", kHandles},
    {"loader", kLoader},
    {"jit", kJit},
    {"contention", kContention},
    {"exceptions", kExceptions},
    {"threads", kThreads},
    {"heapdump", kHeapDump},
    {"alloc", kAllocations},
    {"moves", kMoves},
    {"heapcollect", kCollectNow},
    {"finalization", kFinalization},
    {"resize", kResize},
    {"roots", kRoots},
    {"classnames", kDumpClassNames},
    {"calls", kMethodTracing},
    {"types", kTypeLoading},
    {"monitors", kMonitors},
    {"instrumentation", kInstrumentation},
});

}  // namespace

std::span<const Profile> profiles() {
  return kProfiles;
}

const Profile* find_profile(std::string_view name) {
  const auto* found = std::ranges::find(kProfiles, to_lower(name), &Profile::name);
  return found == kProfiles.end() ? nullptr : found;
}

Result<uint64_t> parse_keywords(std::string_view names) {
  uint64_t keywords = 0;
  for (const std::string_view word : split(names, '+')) {
    const auto* found =
        std::ranges::find(kKeywordNames, to_lower(trim(word)), [](const auto& entry) { return entry.first; });
    if (found == kKeywordNames.end()) {
      std::string known;
      for (const auto& [name, value] : kKeywordNames)
        known += fmt::format("{}{}", known.empty() ? "" : ", ", name);
      return fail_usage("'{}' is no keyword of {}; it has {}", word, kProfilerProvider, known);
    }
    keywords |= found->second;
  }
  return keywords;
}

uint64_t keywords_for(const events::Wanted& wanted) {
  return (wanted.alloc ? kNamedAllocations : 0) | (wanted.gc ? kGc : 0) | (wanted.loads ? kLoader : 0);
}

}  // namespace hotprobe::dotnet::mono
