// The messages of usbmuxd, through which iOS devices are reached: a header and an XML property list.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace hotprobe::device {

constexpr size_t kUsbmuxHeaderBytes = 16;

struct IosDevice {
  uint32_t id = 0;  // changes each time that it is plugged in
  std::string udid;
  bool usb = true;
  bool operator==(const IosDevice&) const = default;
};

enum class UsbmuxResult : uint32_t { ok = 0, no_device = 2, refused = 3 };

std::string encode_list_devices();
std::string encode_connect(uint32_t device_id, uint16_t port);

// The size of what follows this header: at most 1 MiB.
Result<size_t> parse_usbmux_header(std::string_view header);
Result<std::vector<IosDevice>> parse_ios_devices(std::string_view plist);
Result<UsbmuxResult> parse_usbmux_result(std::string_view plist);

// By the start of its UDID, in any case and with or without dashes; an empty name means the only one. A
// device that is there by cable and by Wi-Fi is taken by cable.
Result<IosDevice> choose_ios_device(std::vector<IosDevice> devices, std::string_view name);

}  // namespace hotprobe::device
