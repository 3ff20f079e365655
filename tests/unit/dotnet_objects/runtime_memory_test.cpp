#include <gmock/gmock.h>

#include "dotnet/objects/debug_info.h"
#include "dotnet/objects/locks.h"
#include "support/made_up_memory.h"
#include "support/property.h"

namespace hotprobe::dotnet::objects {
namespace {

constexpr std::string_view kDescriptor =
    R"({"types": {"Thread": {"Id": 16, "OSId": [344, "nuint"], "Far": 70000}},
                                             "globals": {"AppDomain": [1], "ThreadStore": [[2], "pointer"], "Size": ["0x8", "uint8"]}})";

TEST(Descriptor, GivesOffsetsAndVariables) {
  const Descriptor descriptor = Descriptor::parse(kDescriptor);
  EXPECT_EQ(descriptor.offsets, (Figures{{"Thread.Id", 16}, {"Thread.OSId", 344}}));
  EXPECT_EQ(descriptor.variables, (Figures{{"AppDomain", 1}, {"ThreadStore", 2}}));
}

TEST(Descriptor, ADamagedOneIsNoLayoutAndSaysWhatIsMissing) {
  testing::for_seeds(2000, [](testing::Random& random) {
    const auto layout = Layout::from(12, Descriptor::parse(random.damaged(std::string(kDescriptor))).offsets);
    ASSERT_FALSE(layout);
    EXPECT_THAT(layout.error().message, ::testing::HasSubstr("AppDomain.AssemblyList"));
  });
}

TEST(IlMap, OfAnyBytesIsInOrderAndWithinItsCode) {
  size_t entries = 0;
  testing::for_seeds(5000, [&](testing::Random& random) {
    const auto map = decode_il_map('\0' + random.bytes(60), static_cast<int>(6 + random.below(6)), 500);
    EXPECT_TRUE(std::ranges::is_sorted(map, {}, &IlMapEntry::native_offset));
    EXPECT_TRUE(map.empty() || map.back().native_offset <= 500);
    entries += map.size();
  });
  EXPECT_GT(entries, 1000U);
}

// Nearly all its words point into it, so each list runs in a circle.
TEST(Clr, AMemoryThatOnlyLooksLikeOneIsRefused) {
  testing::for_seeds(200, [](testing::Random& random) {
    std::vector<uint64_t> words(1024);
    for (uint64_t& word : words)
      word = random.one_in(8) ? random.below(4)
                              : testing::MadeUpMemory::kStart + 8 * random.below(words.size() / 2);
    const std::string_view bytes(reinterpret_cast<const char*>(words.data()), 8 * words.size());
    Clr clr = testing::made_up_runtime(bytes);
    EXPECT_FALSE(clr.check());
    EXPECT_LE(clr.threads().size(), 2 * words.size());
    for (const uint64_t word : std::span(words).first(16))
      EXPECT_FALSE(clr.object_at(word).is("System.Object"));
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::objects
