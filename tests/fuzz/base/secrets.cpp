#include "base/secrets.h"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string input(reinterpret_cast<const char*>(data), size);
  if (const std::string masked = mask_command(input); masked != input && !masked.contains(kMasked))
    std::abort();
  const std::string words[] = {input, "--", "--password", "x"};
  if (!mask_command(words).ends_with(kMasked)) std::abort();
  return 0;
}
