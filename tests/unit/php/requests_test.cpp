#include <gmock/gmock.h>

#include "php/query_finder.h"
#include "php/route_finder.h"
#include "support/property.h"

namespace hotprobe::php {
namespace {

TEST(RebuiltRoute, HasNoValueLeft) {
  using Parameters = std::vector<std::pair<std::string, std::string>>;
  EXPECT_EQ(rebuild_route("/v1/1/12", Parameters{{"a", "1"}, {"b", "12"}, {"page", "7"}}), "/v1/{a}/{b}");
  EXPECT_EQ(rebuild_route("/f/x/y.pdf", Parameters{{"rest", "x/y"}, {"kind", "pdf"}}), "/f/{rest}.{kind}");
  hotprobe::testing::for_seeds(2000, [](hotprobe::testing::Random& random) {
    Parameters parameters;
    std::string path = "/shop", route = path;
    for (uint64_t left = 1 + random.below(4); left > 0; --left) {
      const auto& [name, value] =
          parameters.emplace_back(std::string(left, 'a'), 'a' + random.text_from("a{}1", 3));
      path += '/' + value;
      route += "/{" + name + '}';
    }
    EXPECT_EQ(rebuild_route(path, parameters), route) << path;
  });
}

TEST(HostAndPath, HasNoUserPortOrQuery) {
  EXPECT_EQ(host_and_path("HTTPS://Pay.example:8443/orders/1234?mail=ann@example.com#top"),
            "pay.example/orders/{id}");
  EXPECT_EQ(host_and_path("http://[::1]:80"), "[::1]");
  EXPECT_EQ(host_and_path("/etc/passwd"), "");
  hotprobe::testing::for_seeds(2000, [](hotprobe::testing::Random& random) {
    const std::string url = "http://ann:x" + random.text_from("/?#@:x1", 5) + "hunter@host/path?hunter";
    EXPECT_THAT(host_and_path(url), ::testing::Not(::testing::HasSubstr("hunter"))) << url;
  });
}

}  // namespace
}  // namespace hotprobe::php
