#include "unwind/native_module.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  unwind::readable_symbol(input);
  const auto elf = target::ElfFile::from_bytes(std::string(input));
  if (!elf) return 0;
  elf->build_id();
  const unwind::NativeModule module("fuzzed.so", *elf, std::nullopt);
  for (uint64_t offset = 0; offset < size; offset += size / 64 + 1)
    module.frame_at(elf->address_of_offset(offset).value_or(0));
  return 0;
}
