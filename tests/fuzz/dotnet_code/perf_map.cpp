#include "dotnet/code/perf_map.h"

#include <cstdlib>

using namespace hotprobe::dotnet;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  CodeMap map(4096);
  PerfMapReader reader;
  reader.add(text.substr(0, size / 2), map);
  reader.add(text.substr(size / 2), map);
  for (uint64_t address = 0; address < 256; ++address) {
    const Code* code = map.find(address, 0);
    if (code != nullptr && (code->start > address || code->frame().function.empty())) std::abort();
  }
  return 0;
}
