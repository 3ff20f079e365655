#include <tuple>

#include "device/android_app.h"
#include "device/change_note.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::device;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::ignore = parse_adb_length(input.substr(0, 4));
  std::ignore = choose_android_device(parse_device_list(input), input.substr(0, size % 3));
  std::ignore = parse_forward_list(input);
  std::ignore = parse_package_paths(input);
  std::ignore = parse_pids(input);
  std::ignore = parse_activity(input, "a");
  std::ignore = parse_apk_listing(input);
  std::ignore = is_package_name(input);
  std::ignore = parse_changes(input);
  return 0;
}
