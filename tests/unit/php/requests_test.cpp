#include <gmock/gmock.h>

#include "php/cms_routes.h"
#include "php/route_finder.h"
#include "php/saturation.h"
#include "profile/endpoint_path.h"
#include "support/property.h"

namespace hotprobe::php {
namespace {

using profile::host_and_path;

TEST(RebuiltRoute, HasNoValueLeft) {
  using Parameters = std::vector<std::pair<std::string, std::string>>;
  EXPECT_EQ(rebuild_route("/v1/1/12", Parameters{{"a", "1"}, {"b", "12"}, {"page", "7"}}), "/v1/{a}/{b}");
  EXPECT_EQ(rebuild_route("/f/x/y.pdf", Parameters{{"rest", "x/y"}, {"kind", "pdf"}}), "/f/{rest}.{kind}");
  EXPECT_EQ(rebuild_route("/reset/5bde4a", Parameters{{"_locale", "de"}, {"token", "5bde4a"}}),
            "/reset/{token}");
  EXPECT_EQ(rebuild_route("/v1/events/1", Parameters{{"_locale", "en"}, {"page", "1"}, {"id", "1"}}),
            "/v1/events/{id}");
  EXPECT_EQ(rebuild_route("/thunter22", Parameters{{"token", "hunter22"}}), "/t{token}");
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

TEST(RestPattern, HasANameForEachGroup) {
  EXPECT_EQ(template_of_pattern(R"(/wp/v2/posts/(?P<parent>[\d]+)/revisions/(?P<id>[^.\/)]+(?:\/[^.\/]+)?))"),
            "/wp/v2/posts/{parent}/revisions/{id}");
  hotprobe::testing::for_seeds(2000, [](hotprobe::testing::Random& random) {
    const std::string pattern = "/a/(?P<b>" + random.text_from("()[]\\?P<>x", 12);
    EXPECT_TRUE(template_of_pattern(pattern).starts_with("/a/{b}")) << pattern;
  });
}

TEST(ListenQueue, CountsConnectionsOfItsOwnListenerThatHaveNoInode) {
  const std::string own = "0: 00000002 00000000 00010000 0001 01 77 /run/a b\n";
  const std::array<std::string, 4> lines{"0: 00000003 00000000 00000000 0001 02     0 /run/a b\n",
                                         "0: 00000003 00000000 00000000 0001 03 80 /run/a b\n",
                                         "0: 00000003 00000000 00000000 0001 02     0 /run/a\n",
                                         "0: 00000002 00000000 00010000 0001 01 78 /run/a\n"};
  const std::vector<uint64_t> inodes{77, 80};
  hotprobe::testing::for_seeds(500, [&](hotprobe::testing::Random& random) {
    std::string table;
    size_t waiting = 0;
    for (uint64_t left = random.below(20); left > 0; --left) {
      const uint64_t which = random.below(lines.size());
      table += lines[which];
      waiting += which == 0 ? 1 : 0;
    }
    EXPECT_EQ(count_unaccepted(table, inodes), std::nullopt);
    EXPECT_EQ(count_unaccepted(table + own, inodes), waiting);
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
