#include <gmock/gmock.h>

#include <algorithm>

#include "heap/totals.h"
#include "php/heap_graph.h"
#include "php/heap_image.h"
#include "support/property.h"

namespace hotprobe::php {
namespace {

using testing::HeapImage;

Result<heap::Totals> totals_of(HeapImage& image) {
  HeapCopy copy(image, image.owner);
  HP_CHECK(copy.copy(2 * kHeapChunkBytes));
  HP_TRY(const heap::Graph graph, build_heap_graph(copy));
  return heap::total_by_type(graph);
}

TEST(PhpHeap, AGlobalHoldsItsArrayAndFreeSlotsAreNothing) {
  for (const Layout& layout : known_layouts()) {
    HeapImage image(layout);
    const heap::Totals totals = totals_of(image).value();
    constexpr int64_t kAllBytes = (HeapImage::kStrings + 1) * 56 + HeapImage::kPage;
    EXPECT_EQ(totals.bytes, kAllBytes);
    EXPECT_EQ(totals.unreachable_bytes, 0);
    const auto root = std::ranges::max_element(totals.types, {}, &heap::TypeTotal::held);
    EXPECT_EQ(root->type.name, "$list");
    EXPECT_EQ(root->held, kAllBytes);
  }
}

TEST(PhpHeap, DamageNeverCountsAByteTwice) {
  hotprobe::testing::for_seeds(300, [](hotprobe::testing::Random& random) {
    HeapImage image(known_layouts()[random.below(known_layouts().size())]);
    for (uint64_t left = random.below(60); left > 0; --left)
      image.damage(random.below(UINT32_MAX), random.below(UINT64_MAX));
    if (const Result<heap::Totals> totals = totals_of(image)) {
      ASSERT_LE(totals->bytes, static_cast<int64_t>(kHeapChunkBytes));
      ASSERT_LE(totals->unreachable_bytes, totals->bytes);
    }
  });
}

}  // namespace
}  // namespace hotprobe::php
