#include "dotnet/runtime/suspension.h"

#include <gmock/gmock.h>

#include "support/property.h"

namespace hotprobe::dotnet::runtime {
namespace {

using ::testing::ElementsAre;

TEST(SuspendingPorts, APortSuspendsUnlessItsFirstSuchTagSaysOtherwise) {
  EXPECT_THAT(
      parse_suspending_ports("/a;/b,NoSuspend;;/c,listen,suspend,nosuspend;/d,nosuspend,suspend;,suspend"),
      ElementsAre(SuspendingPort{"/a", false}, SuspendingPort{"/c", true}));
  EXPECT_THAT(parse_suspending_ports(""), ElementsAre());
}

TEST(SuspendingPorts, EachPortIsReadByItself) {
  testing::for_seeds(500, [](testing::Random& random) {
    const std::string first = random.text_from("/ab,; ", 12) + (random.one_in(2) ? ",nosuspend" : "");
    const std::string second = random.bytes(20);
    std::vector<SuspendingPort> both = parse_suspending_ports(first);
    for (const SuspendingPort& port : parse_suspending_ports(second)) both.push_back(port);
    EXPECT_EQ(parse_suspending_ports(fmt::format("{};{}", first, second)), both);
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::runtime
