#include <gmock/gmock.h>

#include "dotnet/nettrace/payload.h"
#include "dotnet/nettrace/reader.h"
#include "support/payload.h"
#include "support/property.h"

namespace hotprobe::dotnet::nettrace {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using namespace payload;

std::string text(const std::string& bytes) {
  return static_cast<char>(bytes.size()) + bytes;
}

std::string sized(const std::string& bytes) {
  return packed(static_cast<uint16_t>(bytes.size())) + bytes;
}

std::string block(uint32_t kind, const std::string& body) {
  return packed(static_cast<uint32_t>(kind << 24 | body.size())) + body;
}

// Event type 1 with these fields, and thread 1, which is 11 of process 10.
std::string opening(const std::vector<std::string>& fields = {}) {
  std::string described = packed(static_cast<uint16_t>(fields.size()));
  for (const std::string& field : fields) described += sized(field);
  return "Nettrace" + packed(0, 6, 3) +
         block(1, packed(std::array<uint16_t, 8>{2025, 1, 3, 1}, int64_t{0}, int64_t{1000}, 4, 1) +
                      text("ProcessId") + text("42")) +
         block(3, sized("skipped") + sized("\1" + text("Shop") + "\7" + text("Sold") + described +
                                           sized("\x09\2") + "later")) +
         block(6, sized("\1\2\x0a\3\x0b"));
}

// Compressed, with every field.
std::string event(char sequence, char labels = 0, const std::string& payload = "") {
  return block(2, packed(uint16_t{20}, uint16_t{1}, int64_t{0}, int64_t{0}) + "\x9f\1" +
                      static_cast<char>(sequence - 1) + "\1\0\1\0\5"s + labels + text(payload));
}

struct ParsedV6 : Handler {
  explicit ParsedV6(std::string_view bytes, size_t piece_size = 1000) {
    Reader reader(*this);
    for (size_t at = 0; at < bytes.size() && error.empty(); at += piece_size) {
      if (const auto pushed = reader.push(bytes.substr(at, piece_size)); !pushed)
        error = pushed.error().message;
    }
    finished = reader.finished();
    lost = reader.lost_events();
  }
  void on_event(const Event& event) override {
    events.push_back(
        fmt::format("{} v{} in {}/{}", event.type->name, event.type->version, event.process, event.thread));
    values = decode_payload(event);
  }

  std::vector<std::string> events;
  std::optional<Value> values;
  std::string error;
  bool finished = false;
  uint64_t lost = 0;
};

TEST(Version6, ResolvesThreadsAndLabels) {
  const ParsedV6 trace(opening() + block(8, packed(1, 1) + "\x05" + text("key") + text("value") + "\x8a\5") +
                       event(1) + event(2, 1) + event(3) + block(0, ""));
  EXPECT_EQ(trace.error, "");
  EXPECT_TRUE(trace.finished);
  EXPECT_THAT(trace.events, ElementsAre("Sold v2 in 10/11", "Sold v5 in 10/11", "Sold v2 in 10/11"));
}

TEST(Version6, CountsLossesAndForgets) {
  const auto point = [](int flags) { return block(4, packed(int64_t{0}, flags, 1) + "\1\4"); };
  EXPECT_EQ(ParsedV6(opening() + event(1) + point(0) + event(7)).lost, 5U);
  EXPECT_EQ(ParsedV6(opening() + event(1) + block(7, "\1\3")).lost, 2U);
  EXPECT_THAT(ParsedV6(opening() + point(1) + event(5)).error, HasSubstr("unknown thread at offset"));
  EXPECT_THAT(ParsedV6(opening() + point(2) + event(5)).error, HasSubstr("without metadata at offset"));
  EXPECT_THAT(ParsedV6(opening() + event(1, 1)).error, HasSubstr("unknown labels at offset"));
}

std::string located_fields() {
  return opening({text("after") + "\x18\x17", text("from start") + "\x19\x08", text("when") + "\x10",
                  text("grid") + "\x13\x16\x06\2\0"s});
}

std::string located_payload() {
  return packed(std::array<uint16_t, 4>{26, 3, 33, 2}, std::array<uint16_t, 8>{2025, 2, 0, 3, 4, 5, 6, 7}) +
         "\2\0\1\2\3\4"s + "tea" + packed(uint16_t{500});
}

TEST(Payload, ReadsLocatedAndNestedArrays) {
  const Value values = ParsedV6(located_fields() + event(1, 0, located_payload())).values.value_or(Value{});
  ASSERT_EQ(values.members.size(), 4U);
  EXPECT_EQ(values.text("after"), "tea");
  EXPECT_EQ(std::get<uint64_t>(values.members[1].members.at(0).scalar), 500U);
  EXPECT_EQ(values.text("when"), "2025-02-03T04:05:06.007Z");
  EXPECT_EQ(std::get<uint64_t>(values.members[3].members.at(1).members.at(0).scalar), 3U);
  EXPECT_FALSE(ParsedV6(located_fields() + event(1, 0, located_payload().substr(0, 34))).values);
}

TEST(Payload, EmptyItemsCannotFillMemory) {
  const std::string four_billion_empty_structures = text("x") + "\x16\x16\1\0\0\xff\xff\xff\xff"s;
  const ParsedV6 trace(opening({four_billion_empty_structures}) + event(1));
  EXPECT_EQ(trace.events.size(), 1U);
  EXPECT_FALSE(trace.values);
}

TEST(Version6, PiecesCutsAndDamage) {
  const std::string bytes = located_fields() + block(8, packed(1, 1) + "\x8a\5") +
                            event(1, 1, located_payload()) + event(2) + block(7, "\1\2") + block(0, "");
  testing::for_seeds(2000, [&](testing::Random& random) {
    EXPECT_EQ(ParsedV6(bytes, 1 + random.below(40)).events.size(), 2U);
    const ParsedV6 cut(bytes.substr(0, random.below(bytes.size())));
    EXPECT_EQ(cut.error, "");
    EXPECT_FALSE(cut.finished);
    const std::string damaged = random.damaged(bytes);
    const ParsedV6 at_once(damaged);
    EXPECT_TRUE(at_once.error.empty() || at_once.error.contains("at offset")) << at_once.error;
    EXPECT_EQ(ParsedV6(damaged, 1).events, at_once.events);
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::nettrace
