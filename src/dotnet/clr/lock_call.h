// Before .NET 10, optimised code enters a lock through a native helper, so a thread that waits there looks
// like one in an inlined Monitor.Wait or P/Invoke. The call tells them apart: only the lock's helper takes
// the address of a local, its `lockTaken`, as the second argument.
#pragma once

#include <string_view>

namespace hotprobe::dotnet::clr {

// `code` ends at a return address. Matches `lea rsi, [rbp + n]`, perhaps `mov rdi, ...`, and `call`.
inline bool ends_with_lock_call(std::string_view code) {
  const auto take = [&code](std::string_view opcode, size_t operand_bytes) {
    const size_t size = opcode.size() + operand_bytes;
    if (code.size() < size || !code.substr(code.size() - size).starts_with(opcode)) return false;
    code.remove_suffix(size);
    return true;
  };
  const auto take_address_of_local = [&] { return take("\x48\x8D\x75", 1) || take("\x48\x8D\xB5", 4); };
  if (!take("\xE8", 4) && !take("\xFF\x15", 4)) return false;
  if (take_address_of_local()) return true;
  const bool loads_object =
      take("\x48\x8B\x7D", 1) || take("\x48\x8B\xBD", 4) || take("\x48\x8B", 1) || take("\x49\x8B", 1);
  return loads_object && take_address_of_local();
}

}  // namespace hotprobe::dotnet::clr
