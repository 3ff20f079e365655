// CoreCLR's events about code, as its manifest ClrEtwAll.man has them.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotprobe::dotnet::eventpipe {

constexpr std::string_view kClrProvider = "Microsoft-Windows-DotNETRuntime";
constexpr std::string_view kClrRundownProvider = "Microsoft-Windows-DotNETRuntimeRundown";

enum ClrEventId : uint32_t {
  kMethodLoad = 143,
  kDomainModuleLoad = 151,
  kModuleLoad = 152,
  kAssemblyLoad = 154,
  kAssemblyUnload = 155,
  kLoadedIlMap = 190,
};

enum ClrRundownEventId : uint32_t {
  kListedMethod = 144,
  kRundownComplete = 146,
  kListedIlMap = 150,
  kListedDomainModule = 152,
  kListedModule = 154,
  kListedAssembly = 156,
  kListedDomain = 158,
  kRuntimeInformation = 187,
};

// The same in both providers.
constexpr uint64_t kKeywordOfLoader = 0x8;
constexpr uint64_t kKeywordOfJit = 0x10;
constexpr uint64_t kKeywordOfIlMaps = 0x20000;

constexpr uint64_t kKeywordOfHeapDump = 0x100000;
constexpr uint64_t kKeywordOfCollection = 0x800000;

}  // namespace hotprobe::dotnet::eventpipe
