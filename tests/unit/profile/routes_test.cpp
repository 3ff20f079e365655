#include "profile/routes.h"

#include <gmock/gmock.h>

#include "profile/dimensions.h"
#include "profile/redact.h"
#include "support/property.h"

namespace hotprobe::profile {
namespace {

TEST(Routes, APathGetsTheOneThatRoutingWouldTakeOrNone) {
  Routes routes;
  for (const char* route : {"/orders/{id:int}", "/orders/{key:guid}", "/orders/Search", "/{service}/{method}",
                            "/files/{*rest}", "/a/b/{x}", "/a/b/{y}", "/home/to/{page?}"})
    routes.add(route);
  EXPECT_EQ(routes.route_for("/orders/12"), "/orders/{id:int}");
  EXPECT_EQ(routes.route_for("/orders/0f8fad5b-d9cb-469f-a165-70867728950e"), "/orders/{key:guid}");
  EXPECT_EQ(routes.route_for("/ORDERS/search"), "/orders/Search");
  EXPECT_EQ(routes.route_for("/orders/other"), "/{service}/{method}");
  EXPECT_EQ(routes.route_for("/files/a/b/c"), "/files/{*rest}");
  EXPECT_EQ(routes.route_for("/home/to"), "/home/to/{page?}");
  EXPECT_EQ(routes.route_for("/a/b/c"), std::nullopt);
  const std::set<std::string> parameters{"y"};
  EXPECT_EQ(routes.route_for("/a/b/c", &parameters), "/a/b/{y}");
}

TEST(Routes, TheOneForUnknownGrpcCallsTakesOnlyWhatWasRoutedToIt) {
  Routes routes;
  const std::string fallback = "/{unimplementedService}/{unimplementedMethod:grpcunimplemented}";
  routes.add(fallback);
  EXPECT_EQ(routes.route_for("/orders/12"), std::nullopt);
  const std::set<std::string> parameters{"unimplementedservice", "unimplementedmethod"};
  EXPECT_EQ(routes.route_for("/shop.Stock/Count", &parameters), fallback);
}

TEST(Routes, APathThatIsMadeFromOneFitsIt) {
  testing::for_seeds(2000, [](testing::Random& random) {
    std::string route, path;
    for (uint64_t left = 1 + random.below(5); left > 0; --left) {
      const std::string word = 'a' + random.text_from("aB-.%7", 5);
      route += random.one_in(2) ? '/' + word : random.one_in(2) ? "/{name:minlength(1)}" : "/{name}.{kind}";
      path += '/' + word;
    }
    Routes routes([&] { return std::vector{route}; });
    EXPECT_EQ(routes.route_for(path), route);
    EXPECT_EQ(routes.route_for(path + "/more"), std::nullopt);
  });
}

TEST(Routes, AreNeitherFoldedNorCrowdedOutByPathsAndQueries) {
  const Labels route = labels_of_route("GET", "/Error/404");
  Dimensions dimensions;
  for (size_t count = 0; count <= Dimensions::kMaxLabelSets; ++count)
    dimensions.admit({{kPathLabel, std::to_string(count)}, {kQueryLabel, std::to_string(count)}});
  Labels with_query = route;
  with_query[kQueryLabel] = "select ?";
  EXPECT_EQ(dimensions.admit(with_query), route);

  Recording recording;
  recording.label_sets.push_back(route);
  EXPECT_FALSE(redact(recording));
}

}  // namespace
}  // namespace hotprobe::profile
