#include "dotnet/providers/mono_requests.h"

#include <algorithm>

#include "dotnet/mono/callspec.h"
#include "dotnet/providers/vocabulary.h"

namespace hotprobe::dotnet::providers {

std::vector<ipc::Provider> providers_of(const mono::Profile& profile) {
  std::vector<ipc::Provider> providers{{std::string(mono::kProfilerProvider), profile.keywords, kMaxVerbose}};
  if (profile.runtime_keywords != 0)
    providers.push_back({std::string(kClrProvider), profile.runtime_keywords, kMaxVerbose});
  return providers;
}

std::string mono_advice(const std::vector<ipc::Provider>& providers, const ipc::ProcessInfo& info) {
  const auto own = std::ranges::find(providers, mono::kProfilerProvider, &ipc::Provider::name);
  if (own == providers.end()) {
    constexpr uint64_t kGcAndHandles = 0x3;
    constexpr uint64_t kExceptions = 0x8000;
    const auto runtime = std::ranges::find(providers, kClrProvider, &ipc::Provider::name);
    const bool only_gc = runtime != providers.end() && (runtime->keywords & 1) != 0 &&
                         (runtime->keywords & ~(kGcAndHandles | kExceptions)) == 0;
    const bool on_phone = info.os == "Android" || info.os == "iOS" || info.os == "tvOS";
    return only_gc && on_phone
               ? "If the app runs on MonoVM, its collections need --profile mono-gc or mono-alloc"
               : "";
  }
  const bool traces = (own->keywords & mono::keyword::kMethodTracing) != 0;
  const std::string hazard = traces ? mono::callspec_hazard(info.major()) : "";
  return fmt::format("The app must have started with MONO_DIAGNOSTICS={}{}{}",
                     mono::diagnostics_value(own->keywords, traces ? "YourApp" : ""),
                     hazard.empty() ? "" : "; but ", hazard);
}

}  // namespace hotprobe::dotnet::providers
