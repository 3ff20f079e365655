#include "capture/vitals.h"

#include <gmock/gmock.h>

#include "support/property.h"

namespace hotprobe::capture {
namespace {

constexpr std::string_view kSmaps =
    "1000-2000 r-xp 00000000 08:01 7 /app/dotnet\nSize: 4 kB\nRss: 1 kB\nVmFlags: rd ex\n"
    "2000-3000 rw-p 00001000 08:01 7 /app/dotnet\nRss: 2 kB\n"
    "10000-11000 ---p 00000000 00:00 0\nRss: 0 kB\n"
    "11000-90000 rw-p 00000000 00:00 0\nRss: 4 kB\n"
    "100000-900000 ---p 00000000 00:00 0\nRss: 0 kB\n"
    "900000-a00000 rw-p 00000000 00:00 0\nRss: 8 kB\n"
    "b00000-c00000 rw-p 00000000 00:00 0\nRss: 16 kB\n"
    "d00000-e00000 rw-p 00000000 00:00 0 [stack]\nRss: 32 kB\n";

TEST(Vitals, EachMappingHasItsPart) {
  const auto is_heap = [](const target::Mapping& mapping) { return mapping.start == 0xb00000; };
  EXPECT_THAT(split_memory(target::parse_smaps(kSmaps), is_heap),
              ::testing::ElementsAre(16 << 10, 8 << 10, 1 << 10, 36 << 10, 2 << 10));
}

TEST(Vitals, ThePartsOfDamagedTextStillAddUp) {
  testing::for_seeds(2000, [](testing::Random& random) {
    const auto mappings = target::parse_smaps(random.damaged(std::string(kSmaps)));
    uint64_t difference = 0;
    for (const target::ResidentMapping& each : mappings) difference += each.resident_bytes;
    for (const uint64_t bytes : split_memory(mappings, nullptr)) difference -= bytes;
    EXPECT_EQ(difference, 0U);
  });
}

TEST(Vitals, ACoreIsIdleForAPartOfItsTime) {
  const std::string text = "cpu  9 9 9 9\ncpu0 1 0 2 30 4 0 0 5 1 0\ncpu3 1 0 0 0\nintr 5\n";
  const auto cores = target::parse_core_ticks(text);
  ASSERT_EQ(cores.size(), 2U);
  EXPECT_EQ(std::tuple(cores[0].idle, cores[0].all, cores[1].core), std::tuple(34U, 42U, 3U));
  testing::for_seeds(2000, [&](testing::Random& random) {
    for (const target::CoreTicks& core : target::parse_core_ticks(random.damaged(text)))
      EXPECT_LE(core.idle, core.all);
  });
}

}  // namespace
}  // namespace hotprobe::capture
