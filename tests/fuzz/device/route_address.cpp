#include <cstdlib>

#include "device/address.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::device;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (const auto tcp = parse_tcp_address(input); tcp && parse_tcp_address(tcp->text()) != *tcp) std::abort();
  if (const auto url = parse_websocket_address(input); url && parse_websocket_address(url->text()) != *url)
    std::abort();
  return 0;
}
