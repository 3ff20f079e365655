#include "base/text.h"

#include <cstdlib>

#include "base/clock.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (printable(input).contains('\x1b') || utf8_from_utf16(utf16_from_utf8(input)) != valid_utf8(input))
    std::abort();
  if (parse_duration(input).value_or(0) < 0) std::abort();
  return 0;
}
