// What an adb server and a device's shell say, as bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace hotprobe::device {

// Requests, and the texts of replies, start with their length in four hex digits.
Result<std::string> encode_adb_request(std::string_view service);
Result<size_t> parse_adb_length(std::string_view digits);

struct AndroidDevice {
  std::string serial;
  std::string state;  // device, unauthorized, offline, no permissions, ...
  bool operator==(const AndroidDevice&) const = default;
};
std::vector<AndroidDevice> parse_device_list(std::string_view text);

// The one that is named, or else the only one. It must be ready for commands.
Result<std::string> choose_android_device(const std::vector<AndroidDevice>& devices, std::string_view serial);

// Connections to port `from` come out at port `to` on the other side.
struct PortForward {
  std::string serial;
  uint16_t from = 0;
  uint16_t to = 0;  // 0 if it is no TCP port
  bool operator==(const PortForward&) const = default;
};
std::vector<PortForward> parse_forward_list(std::string_view text);

std::vector<std::string> parse_package_paths(std::string_view pm_path_output);
std::vector<uint64_t> parse_pids(std::string_view pidof_output);
// PACKAGE/ACTIVITY, from `cmd package resolve-activity --brief`.
std::optional<std::string> parse_activity(std::string_view output, std::string_view package);

bool is_package_name(std::string_view text);
// One word for the device's shell, whatever the text holds.
std::string shell_word(std::string_view text);

}  // namespace hotprobe::device
