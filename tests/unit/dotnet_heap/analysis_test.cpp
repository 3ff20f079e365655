#include <gmock/gmock.h>

#include "dotnet/heap/paths.h"
#include "graphs.h"

namespace hotprobe::dotnet::heap {
namespace {

using namespace hotprobe::testing;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<bool> reachable_without(const Graph& graph, NodeId removed) {
  std::vector<bool> reached(graph.nodes());
  for (std::vector pending{graph.root}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (node == removed || reached[node]) continue;
    reached[node] = true;
    pending.insert(pending.end(), graph.children(node).begin(), graph.children(node).end());
  }
  return reached;
}

std::vector<std::string> names_of(const Path& path) {
  std::vector<std::string> names;
  names.reserve(path.steps.size());
  for (const Path::Step& step : path.steps) names.push_back(step.name + (step.repeats ? "*" : ""));
  return names;
}

TEST(HeapTotals, RetainedSizeIsWhatRemovingOneObjectOfTheTypeWouldFree) {
  for_seeds(400, [](Random& random) {
    const Graph graph = random_graph(random, 40);
    const Totals totals = total_by_type(graph);
    const std::vector<bool> alive = reachable_without(graph, kNoNode);
    EXPECT_EQ(totals.unreachable_objects, std::ranges::count(alive, false));
    for (TypeId type = 0; type < graph.types.size(); ++type) {
      std::vector<bool> freed(graph.nodes());
      for (NodeId removed = 0; removed < graph.nodes(); ++removed) {
        if (graph.type[removed] != type) continue;
        const std::vector<bool> left = reachable_without(graph, removed);
        for (NodeId node = 0; node < graph.nodes(); ++node)
          if (node == removed || alive[node] != left[node]) freed[node] = true;
      }
      uint64_t bytes = 0;
      for (NodeId node = 0; node < graph.nodes(); ++node) bytes += freed[node] ? graph.size[node] : 0;
      EXPECT_EQ(total_of(totals, graph.types[type].name).retained, bytes);
    }
  });
}

TEST(HeapTotals, ALongListNeedsNoStackAndGivesOnePath) {
  constexpr NodeId kLinks = 200'000;
  std::vector<NodeSpec> nodes{{"[root]", 0, {1}}};
  for (NodeId link = 1; link <= kLinks; ++link)
    nodes.push_back({link % 2 ? "Link" : "Cell", 8, {link - 1, link + 1}});
  nodes.push_back({"End", 1});
  const Graph graph = graph_of(nodes);
  EXPECT_EQ(total_of(total_by_type(graph), "Link").retained, kLinks * 8 + 1);
  EXPECT_THAT(names_of(find_paths(graph, "End")->paths.at(0)), ElementsAre("Link", "Cell*", "End"));
  EXPECT_LE(find_paths(graph, "Link")->paths.size(), 2);
}

TEST(HeapPaths, GroupByTypesAndKeepATypeThatOnlyComesUpTwice) {
  const Graph graph = graph_of({{"[roots]", 0, {1, 2}},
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
  return graph_of({{"[roots]", 0, {1, 2}},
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
  const Graph alone = graph_of({{"[r]", 0, {1}}, {"System.Collections.List", 8, {2}}, {"Item[]", 5000}});
  EXPECT_EQ(total_by_type(alone).holders.at(0).type.name, "System.Collections.List");
}

TEST(HeapPaths, BeginAtANamedFieldAndMarkAFrameworksInternals) {
  std::vector<std::string> shown;
  const Paths found = find_paths(services("Shop.Catalog"), "Shop.Item").value();
  for (const Path::Step& step : found.paths.at(0).steps) shown.push_back(step.internal ? "" : step.name);
  EXPECT_THAT(shown, ElementsAre("[static vars]", "[static var host]", "Microsoft.Hosting.Host", "", "", "",
                                 "Microsoft.Services.Site", "Shop.Catalog",
                                 "System.Collections.List<Shop.Item>", "Shop.Item[]", "Shop.Item"));
}

TEST(HeapGrowth, SizeClassesAreOneType) {
  const Totals before =
      total_by_type(graph_of({{"[r]"}, {"S", 10}, {"S (Bytes > 1K)", 2000}, {"Gone", 5}, {"Same", 1}}));
  const Totals after = total_by_type(graph_of({{"[r]"}, {"S", 10}, {"S", 2000}, {"S", 30}, {"Same", 1}}));
  const std::vector<Growth> growth = find_growth(before, after);
  ASSERT_EQ(growth.size(), 2);
  EXPECT_EQ(std::tuple(growth[0].name, growth[0].count_change(), growth[0].bytes_change()),
            std::tuple("S", 1, 30));
  EXPECT_EQ(std::tuple(growth[1].name, growth[1].bytes_change()), std::tuple("Gone", -5));
}

}  // namespace
}  // namespace hotprobe::dotnet::heap
