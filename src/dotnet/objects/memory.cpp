#include "dotnet/objects/memory.h"

#include <unistd.h>

#include <algorithm>

#include "host_arch/abi.h"

namespace hotprobe::dotnet::objects {

std::string Memory::bytes(uint64_t address, size_t most) const {
  std::string out(most, '\0');
  out.resize(read(address, out));
  return out;
}

std::string Memory::c_string(uint64_t address, size_t most) const {
  const std::string text = bytes(address, most);
  return text.substr(0, text.find('\0'));
}

size_t ProcessMemory::read(uint64_t address, std::span<char> out) const {
  if (address < arch::kSmallestPageBytes || address >= arch::kEndOfUserSpace) return 0;
  return std::max<ssize_t>(0, pread(file_.get(), out.data(), out.size(), static_cast<off_t>(address)));
}

bool may_be_pointer(uint64_t word) {
  constexpr uint64_t kLowestMapping = 64 << 10;
  return word % 8 == 0 && word >= kLowestMapping && word < arch::kEndOfUserSpace;
}

}  // namespace hotprobe::dotnet::objects
