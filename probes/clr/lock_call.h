// Before .NET 9, optimised code enters a lock through a helper that has no frame, so a thread that waits
// there looks like one in an inlined Monitor.Wait or P/Invoke. The call tells them apart: only the lock's
// helper takes the address of a local, its `lockTaken`, as the second argument.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

namespace hotprobe::probe {

constexpr size_t kLockCallBytes = 20;

// `code` ends at a return address. Matches `lea rsi, [rbp + n]`, perhaps `mov rdi, ...`, and `call`.
inline bool ends_with_lock_call(std::span<const uint8_t> code) {
  const auto take = [&code](std::initializer_list<uint8_t> opcode, size_t operand_bytes) {
    const size_t size = opcode.size() + operand_bytes;
    if (code.size() < size) return false;
    const uint8_t* byte = code.data() + code.size() - size;
    for (const uint8_t expected : opcode) {
      if (*byte++ != expected) return false;
    }
    code = code.first(code.size() - size);
    return true;
  };
  const auto take_address_of_local = [&] {
    return take({0x48, 0x8D, 0x75}, 1) || take({0x48, 0x8D, 0xB5}, 4);
  };
  if (!take({0xE8}, 4) && !take({0xFF, 0x15}, 4)) return false;
  if (take_address_of_local()) return true;
  const bool loads_object = take({0x48, 0x8B, 0x7D}, 1) || take({0x48, 0x8B, 0xBD}, 4) ||
                            take({0x48, 0x8B}, 1) || take({0x49, 0x8B}, 1);
  return loads_object && take_address_of_local();
}

}  // namespace hotprobe::probe
