#include "dotnet/pdb/member_refs.h"

using namespace hotprobe;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto read = [&](uint64_t offset, size_t length) -> Result<std::string> {
    if (offset > size || length > size - offset) return fail("past the end");
    return std::string(reinterpret_cast<const char*>(data) + offset, length);
  };
  std::ignore = dotnet::pdb::refers_to_member(read, "Yield");
  std::ignore = dotnet::pdb::refers_to_type(read, std::vector<std::string_view>{"Task"});
  return 0;
}
