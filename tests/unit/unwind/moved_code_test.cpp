#include "unwind/moved_code.h"

#include <gtest/gtest.h>

namespace hotprobe::unwind {
namespace {

std::optional<uint64_t> offset_of_second(const std::string& maps) {
  const auto moved = find_moved_code(target::parse_maps(maps), 1);
  return moved ? std::optional(moved->as_loaded.offset) : std::nullopt;
}

TEST(MovedCode, IsFoundOnlyBetweenTwoPartsOfOneFile) {
  const std::string start = "400000-500000 r--p 00000000 08:01 7 /bin/php\n";
  const std::string anonymous = "600000-800000 r-xp 00000000 00:00 0\n";
  const std::string huge = "600000-800000 r-xp 00000000 00:0f 99 /anon_hugepage (deleted)\n";
  EXPECT_EQ(offset_of_second(start + anonymous + "800000-900000 r-xp 003ff000 08:01 7 /bin/php\n"),
            0x1ff000U);
  EXPECT_EQ(offset_of_second(start + huge + "800000-900000 r--p 00400000 08:01 7 /bin/php\n"), 0x200000U);
  EXPECT_FALSE(offset_of_second(start + anonymous + "800000-900000 r--p 00000000 08:01 8 /lib/libc.so\n"));
  // The same file, loaded twice.
  EXPECT_FALSE(offset_of_second(start + anonymous + "800000-900000 r-xp 00000000 08:01 7 /bin/php\n"));
}

}  // namespace
}  // namespace hotprobe::unwind
