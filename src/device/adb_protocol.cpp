#include "device/adb_protocol.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace hotprobe::device {
namespace {

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || punctuation.contains(static_cast<char>(c));
  });
}

uint16_t tcp_port(std::string_view word) {
  return word.starts_with("tcp:") ? parse_number<uint16_t>(word.substr(4)).value_or(0) : 0;
}

std::string serials_of(const std::vector<AndroidDevice>& devices) {
  std::string text;
  for (const AndroidDevice& device : devices) text += (text.empty() ? "" : ", ") + device.serial;
  return text;
}

Result<std::string> if_ready(const AndroidDevice& device) {
  if (device.state == "device") return device.serial;
  if (device.state == "unauthorized" || device.state == "authorizing") {
    return fail_with_fix(fmt::format("device {} is unauthorised", device.serial),
                         "unlock it, and accept the prompt 'Allow USB debugging?'");
  }
  if (device.state.starts_with("no permissions")) {
    return fail_with_fix(
        fmt::format("this user may not open device {}", device.serial),
        "install Android's udev rules, join the group plugdev, and plug the device in again");
  }
  return fail_with_fix(fmt::format("device {} is {}", device.serial, device.state),
                       "plug it in again or run `adb reconnect`, and wait until Android has started");
}

}  // namespace

Result<std::string> encode_adb_request(std::string_view service) {
  if (service.size() > UINT16_MAX) return fail("a request to adb cannot pass 65,535 bytes");
  return fmt::format("{:04x}{}", service.size(), service);
}

Result<size_t> parse_adb_length(std::string_view digits) {
  const auto length = parse_number<uint16_t>(digits, 16);
  if (digits.size() != 4 || !length) return fail("the answer is not in adb's protocol");
  return *length;
}

std::vector<AndroidDevice> parse_device_list(std::string_view text) {
  std::vector<AndroidDevice> devices;
  for (std::string_view line : split(text, '\n')) {
    const std::string_view serial = take_until(line, '\t');
    if (!serial.empty() && !trim(line).empty())
      devices.emplace_back(std::string(serial), std::string(trim(line)));
  }
  return devices;
}

Result<std::string> choose_android_device(const std::vector<AndroidDevice>& devices,
                                          std::string_view serial) {
  if (devices.empty()) {
    return fail_with_fix(
        "no Android device is connected",
        "plug one in with USB debugging turned on (Developer options), or start an emulator");
  }
  if (!serial.empty()) {
    const auto named = std::ranges::find(devices, serial, &AndroidDevice::serial);
    if (named != devices.end()) return if_ready(*named);
    return fail_with_fix(fmt::format("no device has the serial '{}'", serial),
                         "give --device one of: " + serials_of(devices));
  }
  // An unauthorised one counts: it may be the one that the user means.
  std::vector<AndroidDevice> present = devices;
  std::erase_if(present, [](const AndroidDevice& device) { return device.state == "offline"; });
  if (present.size() <= 1) return if_ready(present.empty() ? devices.front() : present.front());
  return fail_with_fix(fmt::format("{} Android devices are connected", present.size()),
                       "give --device one of: " + serials_of(present));
}

std::vector<PortForward> parse_forward_list(std::string_view text) {
  std::vector<PortForward> forwards;
  for (std::string_view line : split(text, '\n')) {
    PortForward forward{std::string(take_word(line)), tcp_port(take_word(line)), tcp_port(take_word(line))};
    if (forward.from != 0) forwards.push_back(std::move(forward));
  }
  return forwards;
}

std::vector<std::string> parse_package_paths(std::string_view pm_path_output) {
  constexpr std::string_view kPrefix = "package:";
  std::vector<std::string> paths;
  for (const std::string_view line : split(pm_path_output, '\n')) {
    if (line.starts_with(kPrefix)) paths.emplace_back(trim(line.substr(kPrefix.size())));
  }
  return paths;
}

std::vector<uint64_t> parse_pids(std::string_view pidof_output) {
  std::vector<uint64_t> pids;
  for (std::string_view word; !(word = take_word(pidof_output)).empty();) {
    const auto pid = parse_number<uint64_t>(word);
    if (!pid) return {};  // a complaint of the shell
    pids.push_back(*pid);
  }
  return pids;
}

std::optional<std::string> parse_activity(std::string_view output, std::string_view package) {
  for (const std::string_view line : split(output, '\n')) {
    std::string_view activity = trim(line);
    if (take_until(activity, '/') == package && !activity.empty()) return std::string(trim(line));
  }
  return std::nullopt;
}

bool is_package_name(std::string_view text) {
  return text.size() <= 255 && is_made_of(text, "._") &&
         std::isalpha(static_cast<unsigned char>(text[0])) != 0;
}

std::string shell_word(std::string_view text) {
  if (is_made_of(text, "._/,:-")) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return word + "'";
}

}  // namespace hotprobe::device
