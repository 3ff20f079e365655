#include "dotnet/heap/gcdump.h"

#include <cstdlib>

#include "heap/paths.h"
#include "heap/totals.h"

using namespace hotprobe::heap;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto graph = hotprobe::dotnet::heap::read_gcdump({reinterpret_cast<const char*>(data), size});
  if (!graph) return 0;
  const Totals totals = total_by_type(*graph);
  for (const TypeTotal& total : totals.types)
    if (total.retained < total.bytes || total.retained > totals.bytes) abort();
  std::ignore = find_paths(*graph, totals.types.front().type.name);
  return 0;
}
