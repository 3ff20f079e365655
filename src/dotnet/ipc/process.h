// The process commands of the diagnostics protocol, and the greeting of a runtime that connects to a port.
#pragma once

#include <array>
#include <string>

#include "dotnet/ipc/endpoint.h"

namespace hotprobe::dotnet::ipc {

// Tells one runtime from every other; a pid does not.
using Cookie = std::array<uint8_t, 16>;

struct ProcessInfo {
  uint64_t pid = 0;  // in its own namespace
  Cookie cookie{};
  std::string command_line;  // only the host's path while it is suspended
  std::string os;            // "Linux", "Android", "iOS" and so on
  std::string architecture;
  std::string entry_assembly;  // from .NET 6, as is the version
  std::string version;         // "8.0.15"

  // Its command line names no assembly yet; nor does that of a native host. Do not stop a session of such a
  // runtime before it is resumed: the next session can then be started twice, which corrupts its stream.
  bool may_be_suspended() const { return !os.empty() && !command_line.contains(".dll"); }
  int major() const;  // 0 if it cannot be told
};

constexpr CommandId kProcessInfo{0x04, 0x00};
constexpr CommandId kResumeRuntime{0x04, 0x01};
constexpr CommandId kProcessInfo2{0x04, 0x04};

// `command` is kProcessInfo or kProcessInfo2.
Result<ProcessInfo> parse_process_info(CommandId command, std::string_view payload);

// .NET Core 3.1 has no such command, and gives one with every field empty.
Result<ProcessInfo> query_process(Endpoint& endpoint, Deadline deadline);

// Lets a suspended runtime start. It does no harm to one that runs.
Result<> resume(Endpoint& endpoint, Deadline deadline);

struct Advertisement {
  Cookie cookie{};
  uint64_t pid = 0;
};

constexpr size_t kAdvertisementBytes = 34;
Result<Advertisement> parse_advertisement(std::string_view bytes);
std::string encode_advertisement(const Advertisement& advertisement);

}  // namespace hotprobe::dotnet::ipc
