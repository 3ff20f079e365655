#include <cstdlib>

#include "perf/kernel_symbols.h"
#include "perf/record.h"

using namespace hotprobe::perf;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (const auto record = parse_record(bytes, 3); record && record->user_stack.size() > size) std::abort();
  parse_record(bytes, 3, kFaultSampleType);
  if (KernelSymbols::parse(bytes).frame_at(0x1000).function.empty()) std::abort();
  return 0;
}
