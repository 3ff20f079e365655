#include "unwind/eh_frame.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  arch::Snapshot snapshot;
  for (unsigned number = 0; number < arch::Registers::kCount; ++number) snapshot.registers.set(number, 8);
  snapshot.stack.add(0, input);
  const unwind::EhFrame frames(std::string(input), 0);
  for (uint64_t address = 0; address < 1024; address += 64) {
    if (const auto rule = frames.rule_at(address)) rule->caller_of(snapshot.registers, snapshot.stack);
  }
  // The instructions alone too, since few inputs get past an entry's header.
  if (const auto rule = unwind::run_frame_program({.instructions = input}, UINT32_MAX)) {
    rule->caller_of(snapshot.registers, snapshot.stack);
  }
  return 0;
}
