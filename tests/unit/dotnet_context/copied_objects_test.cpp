#include "dotnet/context/copied_objects.h"

#include <gmock/gmock.h>

#include "support/made_up_memory.h"
#include "support/property.h"

namespace hotprobe::dotnet::context {
namespace {

constexpr uint64_t kHeap = testing::MadeUpMemory::kStart;
constexpr uint64_t kNodeType = 1 << 30;
constexpr uint64_t kNodeBytes = 32;

// A node has its type, the next node, a state that is 1 while it runs, and its number.
struct Nodes {
  explicit Nodes(testing::Random& random) : words(4 * (1 + random.below(100))) {
    for (size_t node = 0; node < words.size() / 4; ++node) {
      const uint64_t next = kHeap + kNodeBytes * random.below(words.size() / 4 + 2);
      std::ranges::copy(std::array{kNodeType, next, random.below(2), uint64_t{node}}, &words[4 * node]);
    }
    plan->heap_start = kHeap;
    plan->heap_end = 2 * kHeap;
    plan->generation = 1;
    plan->rules[1] = {.test_mask = 1,
                      .test_value = 1,
                      .test_offset = 16,
                      .bytes = kNodeBytes,
                      .flags = wire::CopyRule::kRoot,
                      .links = {8}};
    plan->types[plan->slot_of(kNodeType)] = kNodeType * wire::CopyPlan::kRules + 1;
  }
  testing::MadeUpMemory memory() const {
    return testing::MadeUpMemory({reinterpret_cast<const char*>(words.data()), 8 * words.size()});
  }
  std::string copy(std::span<const uint64_t> stack) const {
    return std::make_unique<OutsideCopier>()->copy(*plan, memory(), {.stack = stack});
  }

  std::vector<uint64_t> words;
  std::unique_ptr<wire::CopyPlan> plan = std::make_unique<wire::CopyPlan>();
};

TEST(Copy, HasTheRunningObjectsOfAStackAndAllThatTheyLeadTo) {
  testing::for_seeds(300, [](testing::Random& random) {
    const Nodes nodes(random);
    const testing::MadeUpMemory memory = nodes.memory();
    std::vector<uint64_t> stack(random.below(12));
    std::set<uint64_t> expected;
    for (uint64_t& word : stack) {
      word = random.one_in(3) ? random.any() : kHeap + kNodeBytes * random.below(110);
      if (memory.value(word + 16) != 1) continue;
      for (uint64_t node = word; memory.value(node) != 0 && expected.insert(node).second;)
        node = memory.value(node + 8);
    }
    const std::string bytes = nodes.copy(stack);
    const CopiedObjects copy(bytes);
    EXPECT_EQ(copy.pieces().size(), expected.size());
    for (const uint64_t node : expected)
      EXPECT_EQ(copy.bytes(node, kNodeBytes), memory.bytes(node, kNodeBytes));

    const std::string damaged = random.damaged(bytes);
    const CopiedObjects rest(damaged);
    for (const auto& [address, piece] : rest.pieces())
      EXPECT_LE(piece.end(), std::string_view(damaged).end());
  });
}

TEST(Copy, InventsNothingWhateverThePlanSays) {
  testing::for_seeds(300, [](testing::Random& random) {
    const Nodes nodes(random);
    random.bytes(sizeof(wire::CopyRule))
        .copy(reinterpret_cast<char*>(&nodes.plan->rules[1]), sizeof(wire::CopyRule));
    nodes.plan->rules[1].test_mask = nodes.plan->rules[1].test_value = 0;
    const std::string bytes = nodes.copy(nodes.words);
    EXPECT_LE(bytes.size(), wire::kMaxCopyBytes);
    const CopiedObjects copy(bytes);
    for (const auto& [address, piece] : copy.pieces())
      EXPECT_EQ(piece, nodes.memory().bytes(address, piece.size()));
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::context
