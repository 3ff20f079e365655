#include "dotnet/heap/types.h"

#include <gmock/gmock.h>

#include "heap/paths.h"
#include "support/graphs.h"

namespace hotprobe::dotnet::heap {
namespace {

using namespace hotprobe::heap;
using namespace hotprobe::testing;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Graph dotnet_graph(const std::vector<NodeSpec>& nodes) {
  Graph graph = graph_of(nodes);
  for (Type& type : graph.types) type = make_type(type.name);
  return graph;
}

TEST(HeapPaths, GroupByTypesAndKeepATypeThatOnlyComesUpTwice) {
  const Graph graph = dotnet_graph({{"[roots]", 0, {1, 2}},
                                    {"[static var App.pages]", 0, {3}},
                                    {"[local vars]", 0, {8}},
                                    {"Object[]", 8, {4}},
                                    {"Handler", 8, {5}},
                                    {"Object[]", 8, {6, 7, 8}},
                                    {"App.Page", 10},
                                    {"App.Page (Bytes > 1K)", 2000},
                                    {"App.Page", 10},
                                    {"App.Page", 10},
                                    {"App.PageCache", 10}});
  const Paths found = find_paths(graph, "page").value();
  EXPECT_THAT(found.types, ElementsAre("App.Page"));
  EXPECT_EQ(found.unreachable, 1);
  ASSERT_EQ(found.paths.size(), 2);
  EXPECT_THAT(names_of(found.paths[0]),
              ElementsAre("[static var App.pages]", "Object[]", "Handler", "Object[]", "App.Page"));
  EXPECT_EQ(found.paths[0].bytes, 2010);
  EXPECT_THAT(names_of(found.paths[1]), ElementsAre("[local vars]", "App.Page"));
  EXPECT_THAT(find_paths(graph, "pag")->types, ElementsAre("App.Page", "App.PageCache"));
  EXPECT_THAT(find_paths(graph, "Basket").error().message, HasSubstr("'Basket'"));
}

// Two roots reach a container, whose internals lead to a singleton with a list.
Graph services(const std::string& singleton) {
  return dotnet_graph({{"[roots]", 0, {1, 2}},
                       {"[local vars]", 0, {3}},
                       {"[static vars]", 0, {12}},
                       {"Microsoft.Hosting.Host", 8, {4}},
                       {"Microsoft.Services.Provider", 8, {5}},
                       {"System.Collections.Map<Type,Site>", 8, {6}},
                       {"Microsoft.Services.Engine", 8, {7}},
                       {"Microsoft.Services.Site", 8, {8}},
                       {singleton, 8, {9}},
                       {"System.Collections.List<Shop.Item>", 8, {10}},
                       {"Shop.Item[]", 5000, {11}},
                       {"Shop.Item", 8},
                       {"[static var host]", 0, {3}}});
}

TEST(HeapHolders, AreTheOwnersOfLargeCollections) {
  for (const char* singleton : {"Shop.Catalog", "Microsoft.Caching.Cache"}) {
    const std::vector<Holder> holders = total_by_type(services(singleton)).holders;
    ASSERT_EQ(holders.size(), 1);
    EXPECT_EQ(std::tuple(holders[0].type.name, holders[0].retained, holders[0].collection),
              std::tuple(singleton, 5024, "System.Collections.List<Shop.Item>"));
  }
  const Graph alone = dotnet_graph({{"[r]", 0, {1}}, {"System.Collections.List", 8, {2}}, {"Item[]", 5000}});
  EXPECT_EQ(total_by_type(alone).holders.at(0).type.name, "System.Collections.List");
}

TEST(HeapPaths, BeginAtANamedFieldAndMarkAFrameworksInternals) {
  std::vector<std::string> shown;
  const Paths found = find_paths(services("Shop.Catalog"), "Shop.Item").value();
  for (const Path::Step& step : found.paths.at(0).steps) shown.push_back(step.internal ? "" : step.type.name);
  EXPECT_THAT(shown, ElementsAre("[static vars]", "[static var host]", "Microsoft.Hosting.Host", "", "", "",
                                 "Microsoft.Services.Site", "Shop.Catalog",
                                 "System.Collections.List<Shop.Item>", "Shop.Item[]", "Shop.Item"));
}

TEST(HeapGrowth, SizeClassesAreOneType) {
  const Totals before =
      total_by_type(dotnet_graph({{"[r]"}, {"S", 10}, {"S (Bytes > 1K)", 2000}, {"Gone", 5}, {"Same", 1}}));
  const Totals after = total_by_type(dotnet_graph({{"[r]"}, {"S", 10}, {"S", 2000}, {"S", 30}, {"Same", 1}}));
  const std::vector<Growth> growth = find_growth(before, after);
  ASSERT_EQ(growth.size(), 2);
  EXPECT_EQ(std::tuple(growth[0].name, growth[0].count_change(), growth[0].bytes_change()),
            std::tuple("S", 1, 30));
  EXPECT_EQ(std::tuple(growth[1].name, growth[1].bytes_change()), std::tuple("Gone", -5));
}

}  // namespace
}  // namespace hotprobe::dotnet::heap
