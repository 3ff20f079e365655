#include "net/proxy.h"

#include <gtest/gtest.h>

#include "support/property.h"

namespace hotprobe::net {
namespace {

TEST(Proxy, IsNotUsedForWhatTheListNames) {
  const HostPort name{"Profiles.Corp.example", 443}, address{"10.1.2.3", 7070};
  for (const char* list :
       {"*", "corp.example", " a.test , .CORP.example", "*.example:443", "x profiles.corp.example"})
    EXPECT_TRUE(is_exempt_from_proxy(list, name)) << list;
  for (const char* list : {"", ",", ".", "orp.example", "corp.example:80", "10.0.0.0/8"})
    EXPECT_FALSE(is_exempt_from_proxy(list, name)) << list;
  for (const char* list : {"10.1.2.3", "10.1.2.3:7070", "10.0.0.0/15"})
    EXPECT_TRUE(is_exempt_from_proxy(list, address)) << list;
  for (const char* list : {"10.0.0.0/16", "10.0.0.0/x", "::/0"})
    EXPECT_FALSE(is_exempt_from_proxy(list, address)) << list;
  EXPECT_TRUE(is_exempt_from_proxy("fd00::/8", {"fd12::1", 443}));
}

TEST(Proxy, NoOtherEntryHidesOne) {
  testing::for_seeds(300, [](testing::Random& random) {
    const std::string others = random.damaged("10.0.0.0/8,[::1]:80, .test");
    ASSERT_TRUE(is_exempt_from_proxy(others + ",shop.example", {"shop.example", 443})) << others;
  });
}

}  // namespace
}  // namespace hotprobe::net
