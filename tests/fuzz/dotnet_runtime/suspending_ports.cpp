#include "dotnet/runtime/suspension.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hotprobe::dotnet::runtime::parse_suspending_ports({reinterpret_cast<const char*>(data), size});
  return 0;
}
