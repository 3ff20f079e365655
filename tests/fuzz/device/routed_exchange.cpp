#include <tuple>

#include "device/exchange_watch.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::device;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::ignore = missing_from_request(input);
  ExchangeWatch watch(input);
  for (size_t at = 20; at < size; at += 7) watch.saw(input.substr(at, 7));
  std::ignore = watch.flaw();
  return 0;
}
