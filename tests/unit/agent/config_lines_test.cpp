#include <gtest/gtest.h>

#include "agent/config.h"

namespace hotprobe::agent {
namespace {

TEST(ConfigLines, MayEndInAnyWay) {
  for (const char* end : {"\n", "\r\n", "\r"}) {
    const Settings settings =
        parse_settings(fmt::format("# agent{0}{0}names = shop{0}", end), "a.conf").value();
    EXPECT_EQ(settings.at("names").value, "shop");
    EXPECT_EQ(settings.at("names").origin, "a.conf, line 3");
  }
}

}  // namespace
}  // namespace hotprobe::agent
