#include "clr/dynamic_name.h"

#include <sys/mman.h>

#include <cstring>

#include "arch/system_call.h"

namespace hotprobe::probe {

// The runtime gives the whole name or none of it, so a long one passes through a mapping of its own.
HResult read_dynamic_name(Runtime& runtime, FunctionId function, char16_t* text, uint32_t room) {
  constexpr uint32_t kMaxUnits = 1 << 20;
  uint32_t units = 0;
  const HResult first = runtime.dynamic_name(function, text, room, &units);
  if (units <= room || units > kMaxUnits) return first;

  const uint64_t bytes = units * sizeof(char16_t);
  const long address =
      system_call(SYS_mmap, nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address < 0) return first;
  auto* whole = reinterpret_cast<char16_t*>(address);
  const HResult second = runtime.dynamic_name(function, whole, units, &units);
  std::memcpy(text, whole, (room - 1) * sizeof(char16_t));
  text[room - 1] = u'\0';
  system_call(SYS_munmap, whole, bytes);
  return second;
}

}  // namespace hotprobe::probe
