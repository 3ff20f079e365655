#include "php/pool.h"

#include <gmock/gmock.h>

#include "php/server_image.h"
#include "php/server_request.h"
#include "support/property.h"

namespace hotprobe::php {
namespace {

using hotprobe::testing::for_seeds;
using hotprobe::testing::Random;
using testing::Image;
using testing::ServerImage;

TEST(Request, HasThePathThatTheServerWasAskedFor) {
  for (const char* uri : {"/cart?id=7", "https://ann:secret@shop.example/cart"}) {
    ServerImage fastcgi;
    fastcgi.add_fastcgi_request(uri, false);
    EXPECT_EQ(read_endpoint(fastcgi.look(), fastcgi.layout, Image::kGlobals), (Endpoint{"GET", "/cart"}));
    ServerImage apache;
    apache.add_apache_request(fmt::format("GET {} HTTP/1.1", uri));
    EXPECT_EQ(read_endpoint(apache.look(), apache.layout, Image::kGlobals), (Endpoint{"GET", "/cart"}));
    EXPECT_FALSE(keeps_connection(apache.look(), Image::kGlobals));
  }
}

TEST(Scoreboard, GivesPoolsUntilFpmReloads) {
  ServerImage server;
  const uint64_t www = server.add_pool("www", 2, 8, 41);
  server.add_pool("www_status", 3, 2, 5);
  server.add_pool("", 0, 0, 0);
  const std::vector<FpmPool> pools = find_fpm_pools(server.look(), server.maps);
  ASSERT_EQ(pools.size(), 1U);
  EXPECT_EQ(std::tuple(pools[0].name, pools[0].is_static, pools[0].max_children),
            std::tuple("www", false, 8));
  EXPECT_EQ(pools[0].requests.read(server.look()), 41U);
  server.image.put(www + ServerImage::kPoolStarted, ServerImage::kStarted + 1);
  EXPECT_EQ(pools[0].requests.read(server.look()), std::nullopt);
}

TEST(Scoreboard, AndRequestsAreReadRightAndSurviveAnyDamage) {
  for_seeds(200, [](Random& random) {
    ServerImage server;
    const std::string uri = "/" + random.text_from("abc/?=", 200);
    const uint64_t requests = random.any();
    const bool keep = random.one_in(2);
    server.add_fastcgi_request(uri, keep);
    server.add_pool("w" + random.text_from("abc", 30), 1, 1 + random.below(1000), requests, random.one_in(2));
    ASSERT_EQ(read_asked_uri(server.look(), Image::kGlobals, 256), uri);
    ASSERT_EQ(keeps_connection(server.look(), Image::kGlobals), keep);
    const FpmPool pool = find_fpm_pools(server.look(), server.maps).at(0);
    ASSERT_EQ(pool.requests.read(server.look()), requests);
    for (int round = 0; round < 20; ++round) {
      server.damage(random.any(), random.any());
      ASSERT_LE(read_asked_uri(server.look(), Image::kGlobals, 256).value_or("").size(), 256U);
      for (const FpmPool& found : find_fpm_pools(server.look(), server.maps))
        ASSERT_LE(found.name.size(), FpmPool::kLongestName);
    }
  });
}

TEST(Pool, AFrankenPhpWorkerAwaitsARequestUnlessItsHandlerRuns) {
  const Layout& layout = known_layouts().back();
  Image image(layout);
  StackReader reader(layout, FunctionCache(layout, {}, false), true);
  Interpreter interpreter{Image::kGlobals};
  image.push(image.function("", "/worker.php"));
  EXPECT_FALSE(awaits_request(reader.read(image, interpreter, 0)));
  image.push(image.function("frankenphp_handle_request"));
  EXPECT_TRUE(awaits_request(reader.read(image, interpreter, 0)));
  image.push(image.function("handle", "/worker.php"), Image::kCall, true);
  image.push(image.function("sleep"));
  EXPECT_FALSE(awaits_request(reader.read(image, interpreter, 0)));
}

}  // namespace
}  // namespace hotprobe::php
