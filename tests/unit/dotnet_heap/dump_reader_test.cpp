#include "dotnet/heap/dump_reader.h"

#include <gmock/gmock.h>

#include "support/graphs.h"

namespace hotprobe::dotnet::heap {
namespace {

using namespace hotprobe::heap;
using namespace hotprobe::testing;
using ::testing::HasSubstr;

struct Message {
  uint32_t id = 0;
  int64_t ticks = 0;
  std::string payload;
  uint64_t thread = 1;
  std::string_view provider = kRuntimeProvider;
};

template <typename... Values>
std::string packed(Values... values) {
  std::string bytes;
  (append_raw(bytes, values), ...);
  return bytes;
}

constexpr uint16_t kInstance = 0;
constexpr uint64_t kNone = 0;

// A local holds A, which refers to B, which as a key keeps C alive. Only a weak handle holds D.
std::vector<Message> dump_at(int64_t ticks, uint32_t number) {
  const auto object = [](uint64_t address, uint64_t references) {
    return packed(address, uint64_t{24}, address, references);
  };
  std::string types = packed(4U, kInstance);
  for (const char16_t name : {u'A', u'B', u'C', u'D'})
    types += packed(uint64_t{name}, kNone, 0U, 0U, uint8_t{0}, name, u'\0', 0U);
  return {
      {1, ticks, packed(number, 2U, 1U, 0U), 2},
      {16, ticks + 1,
       packed(0U, 2U, kInstance, uint64_t{'A'}, uint8_t{0}, 0U, kNone, uint64_t{'D'}, uint8_t{2}, 2U, kNone)},
      {17, ticks + 2, packed(0U, 1U, kInstance, uint64_t{'B'}, uint64_t{'C'}, kNone)},
      {18, ticks + 3, packed(0U, 2U, kInstance) + object('A', 1) + object('B', 0)},
      {18, ticks + 4, packed(1U, 2U, kInstance) + object('C', 0) + object('D', 0)},
      {19, ticks + 5, packed(0U, 1U, kInstance, uint64_t{'B'}, 0U)},
      {15, ticks + 6, types},
      {2, ticks + 7, packed(number, 2U), 3}};
}

void feed(DumpReader& reader, const std::vector<Message>& messages) {
  for (const Message& message : messages) {
    const nettrace::EventType type{.provider = std::string(message.provider), .id = message.id};
    reader.on_event({.type = &type,
                     .ticks = message.ticks,
                     .capturing_thread = message.thread,
                     .payload = message.payload});
  }
}

TEST(DumpReader, WeakHandlesHoldNothingAndKeysHoldTheirValues) {
  DumpReader reader({0});
  feed(reader, dump_at(10, 1));
  const Totals totals = total_by_type(reader.take(1).value());
  EXPECT_EQ(total_of(totals, "A").retained, 72);
  EXPECT_EQ(total_of(totals, "[local vars]").retained, 72);
  EXPECT_EQ(totals.unreachable_objects, 1);
}

TEST(DumpReader, ThreadsMayComeInAnyOrder) {
  std::vector<Message> messages = dump_at(10, 1);
  std::ranges::copy(dump_at(20, 2), std::back_inserter(messages));
  for (const bool walker_first : {true, false}) {
    std::ranges::stable_partition(
        messages, [&](const Message& message) { return (message.thread == 1) == walker_first; });
    DumpReader reader({1, 2});
    feed(reader, messages);
    ASSERT_EQ(reader.list().size(), 2);
    EXPECT_EQ(reader.take(1)->size, reader.take(2)->size);
  }
}

TEST(DumpReader, AMissingEventIsAnError) {
  for (const size_t missing : {3, 5, 7}) {
    std::vector<Message> messages = dump_at(10, 1);
    messages.erase(messages.begin() + static_cast<ptrdiff_t>(missing));
    DumpReader reader({0});
    feed(reader, messages);
    EXPECT_THAT(reader.take(1).error().message, HasSubstr("incomplete")) << missing;
  }
}

TEST(DumpReader, ALossSpoilsTheDumpsSinceTheLastSequencePoint) {
  DumpReader reader({0});
  feed(reader, dump_at(10, 1));
  reader.on_sequence_point(19);
  feed(reader, dump_at(20, 2));
  reader.on_loss(99, 3);
  EXPECT_THAT(reader.take(2).error().message, HasSubstr("dropped 3 events"));
  EXPECT_TRUE(reader.take(1));
}

TEST(DumpReader, MonoContinuesALargeObjectInAnEventWithoutASize) {
  const auto object = [](uint64_t address, uint64_t size, uint64_t target) {
    return Message{53, 2, packed(address, address, size, uint8_t{0}, 1U, 0U, target), 1, kMonoProvider};
  };
  DumpReader reader({0});
  feed(reader, {{51, 1, "", 1, kMonoProvider},
                {50, 2, packed(1U, uint64_t{8}, kNone), 1, kMonoProvider},
                object(8, 100, 16),
                object(8, 0, 24),
                object(16, 10, 8),
                object(24, 1, 8),
                {52, 3, "", 1, kMonoProvider}});
  EXPECT_EQ(total_of(total_by_type(reader.take(1).value()), "UNKNOWN 0x8").retained, 111);
}

TEST(DumpReader, DamagedEventsGiveAnErrorOrAGraph) {
  for_seeds(2000, [](Random& random) {
    std::vector<Message> messages = dump_at(10, 1);
    Message& damaged = messages[random.below(messages.size())];
    damaged.payload = random.damaged(damaged.payload);
    DumpReader reader({0});
    feed(reader, messages);
    if (const Result<Graph> graph = reader.take(1)) {
      EXPECT_EQ(total_by_type(*graph).objects, graph->nodes());
    }
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::heap
