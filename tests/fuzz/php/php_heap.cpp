// The input is a list of edits to a sound heap.
#include "heap/totals.h"
#include "php/heap_graph.h"
#include "php/heap_image.h"

using namespace hotprobe::php;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  testing::HeapImage image(known_layouts()[size % known_layouts().size()]);
  constexpr size_t kEditSize = 10;
  for (std::string_view input(reinterpret_cast<const char*>(data), size); input.size() >= kEditSize;
       input.remove_prefix(kEditSize))
    image.damage(field<uint16_t>(input, 0), field(input, 2));
  HeapCopy copy(image, image.owner);
  if (!copy.copy(2 * kHeapChunkBytes)) return 0;
  if (const auto graph = build_heap_graph(copy)) hotprobe::heap::total_by_type(*graph);
  return 0;
}
