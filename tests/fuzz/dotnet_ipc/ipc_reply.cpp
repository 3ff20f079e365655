#include <tuple>

#include "dotnet/ipc/message.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::ignore = dotnet::ipc::parse_reply(input);
  return 0;
}
