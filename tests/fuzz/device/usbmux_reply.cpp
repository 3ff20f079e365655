#include <tuple>

#include "device/usbmux_protocol.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::device;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::ignore = parse_usbmux_header(input);
  // Without its frame, the fuzzer would spend its time on finding that.
  const std::string list = fmt::format(
      "<plist><dict><key>DeviceList</key><array><dict><key>Properties</key><dict>{}</dict></dict></array></"
      "dict></plist>",
      input);
  for (const std::string_view plist : {input, std::string_view(list)}) {
    std::ignore = parse_usbmux_result(plist);
    if (const auto devices = parse_ios_devices(plist)) std::ignore = choose_ios_device(*devices, "");
  }
  return 0;
}
