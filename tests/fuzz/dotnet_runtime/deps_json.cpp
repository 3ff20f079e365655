#include "dotnet/runtime/owners.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  dotnet::runtime::Owners owners;
  owners.add(input);
  owners.add(dotnet::runtime::bundled_deps(input, [&](uint64_t offset, size_t length) -> Result<std::string> {
    if (offset > size) return fail("past the end");
    return std::string(input.substr(offset, length));
  }));
  return 0;
}
