#include "dotnet/code/perf_map.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/property.h"

namespace hotprobe::dotnet {
namespace {

struct PerfMap : CodeMap {
  using CodeMap::CodeMap;
  void add(std::string_view bytes) { reader.add(bytes, *this); }
  const Code* find(uint64_t address) const { return CodeMap::find(address, 0); }
  PerfMapReader reader;
};

std::string name_at(const PerfMap& map, uint64_t address) {
  const Code* code = map.find(address);
  return code == nullptr ? "" : code->frame().name();
}

TEST(PerfMaps, ReadsMethodsAndStubs) {
  PerfMap map;
  map.add(
      "0000000000001000 20 instance void [Shop] Shop.Orders+<GetAsync>d__4::MoveNext()[OptimizedTier1]\r\n"
      "\nno numbers\n"
      "0x2000 10 int64 [Anonymously Hosted DynamicMethods Assembly] dynamicClass::Count(int64)[Optimized]\n"
      "0x3000 8 GenerateResolveStub\n"
      "0x4000 8 void [Shop] Shop.Orders::NotYetWho");
  EXPECT_EQ(name_at(map, 0x101F), "Shop.Orders.GetAsync");
  EXPECT_EQ(map.find(0x1000)->frame().module, "Shop");
  EXPECT_EQ(name_at(map, 0x1020), "");
  EXPECT_EQ(name_at(map, 0x2000), "[dynamic] Count");
  EXPECT_EQ(map.find(0x3000)->kind, CodeKind::stub);
  EXPECT_EQ(name_at(map, 0x4000), "");
  map.add("le()\n");
  EXPECT_EQ(name_at(map, 0x4000), "Shop.Orders.NotYetWhole");
}

TEST(PerfMaps, NewCodeReplacesWhatItOverlapsHoweverTheBytesArrive) {
  testing::for_seeds(100, [](testing::Random& random) {
    std::vector<std::string> expected(256);
    std::string text;
    for (int i = 0; i < 30; ++i) {
      const size_t start = random.below(200);
      const size_t size = 1 + random.below(40);
      text += fmt::format("{:x} {:x} void [A] T::m{}()\n", start, size, i);
      for (size_t address = start; address < start + size; ++address)
        std::ranges::replace(expected, std::string(expected[address]), "");
      std::fill_n(expected.begin() + static_cast<ptrdiff_t>(start), size, fmt::format("T.m{}", i));
    }
    PerfMap map;
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      size = 1 + random.below(50);
      map.add(text.substr(at, size));
    }
    for (size_t address = 0; address < expected.size(); ++address)
      ASSERT_EQ(name_at(map, address), expected[address]);
  });
}

TEST(CodeMaps, CodeThatReplacesFreedCodeDoesNotTakeItsSamples) {
  CodeMap map;
  map.replace({.start = 0x100, .size = 0x100, .method_name = "Old", .unload_ns = 10});
  map.replace({.start = 0x140, .size = 0x40, .method_name = "New"});
  EXPECT_EQ(map.find(0x150, 10)->method_name, "Old");
  EXPECT_EQ(map.find(0x150, 11)->method_name, "New");
  EXPECT_EQ(map.find(0x110, 11), nullptr);
  map.forget_before(11);
  EXPECT_EQ(map.size(), 1U);
}

TEST(PerfMaps, KeepsWithinItsLimit) {
  PerfMap map(4096);
  for (int i = 0; i < 100; ++i) map.add("10 8 void [A] T::Again()\n");
  EXPECT_FALSE(map.overflowed());
  for (int i = 2; i < 100; ++i) map.add(fmt::format("{:x}0 8 void [A] T::Other()\n", i));
  EXPECT_TRUE(map.overflowed());
  EXPECT_EQ(name_at(map, 0x10), "T.Again");
}

}  // namespace
}  // namespace hotprobe::dotnet
