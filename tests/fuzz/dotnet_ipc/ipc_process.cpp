#include <cstdlib>
#include <tuple>

#include "dotnet/ipc/port.h"
#include "dotnet/ipc/process.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::dotnet::ipc;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  for (const CommandId command : {kProcessInfo, kProcessInfo2}) {
    if (const auto info = parse_process_info(command, input)) std::ignore = info->major();
  }
  const auto greeting = parse_advertisement(input);
  if (greeting && !input.starts_with(encode_advertisement(*greeting).substr(0, kAdvertisementBytes - 2)))
    std::abort();
  std::ignore = parse_port_address(input);
  return 0;
}
