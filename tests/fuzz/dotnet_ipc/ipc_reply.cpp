#include "dotnet/ipc/message.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  (void)dotnet::ipc::parse_reply(input);
  return 0;
}
