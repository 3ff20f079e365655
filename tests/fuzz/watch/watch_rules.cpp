#include <cstdlib>

#include "watch/rule.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::watch;
  const auto rules = parse_rules({reinterpret_cast<const char*>(data), size});
  if (!rules) return 0;
  for (const Rule& rule : *rules) {
    if (!parse_rules(rule.text)) std::abort();
  }
  return 0;
}
