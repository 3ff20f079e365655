#include "dotnet/events/stopping_event.h"

#include <gmock/gmock.h>

#include "support/payload.h"
#include "support/property.h"

namespace hotprobe::dotnet::events {
namespace {

bool stops_at_a_sale(StoppingEvent stop, std::string_view item, int32_t count) {
  const nettrace::EventType type{
      .provider = "Till",
      .name = "Sold",
      .fields = {{"item", nettrace::FieldType::string}, {"count", nettrace::FieldType::int32}}};
  const std::string bytes = payload::wide(item) + payload::packed(count);
  stop.on_event({.type = &type, .payload = bytes});
  return stop.has_come();
}

TEST(StoppingEvent, ComesOnlyWithAllItsValues) {
  testing::for_seeds(1000, [](testing::Random& random) {
    const std::string item = random.text_from("ab: ", 6);
    const auto count = static_cast<int32_t>(random.below(100));
    const auto stop = StoppingEvent::parse({"till", " sold", fmt::format("Item:{}, count:{}", item, count)});
    ASSERT_TRUE(stop);
    EXPECT_TRUE(stops_at_a_sale(*stop, item, count));
    EXPECT_FALSE(stops_at_a_sale(*stop, item + "a", count));
    EXPECT_FALSE(stops_at_a_sale(*stop, item, count + 1));
  });
}

TEST(StoppingEvent, AFilterOfUnknownFieldsIsRefusedOrNeverFits) {
  testing::for_seeds(3000, [](testing::Random& random) {
    const auto stop = StoppingEvent::parse({"Till", "Sold", "x" + random.text_from("ab:, ", 8)});
    EXPECT_TRUE(stop ? !stops_at_a_sale(*stop, "a", 1) : stop.error().kind == ErrorKind::usage);
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::events
