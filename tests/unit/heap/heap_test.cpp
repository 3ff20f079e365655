#include <gmock/gmock.h>

#include "support/graphs.h"

namespace hotprobe::heap {
namespace {

using namespace hotprobe::testing;
using ::testing::ElementsAre;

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
  std::vector<NodeSpec> nodes{{"root", 0, {1}, Role::root}};
  for (NodeId link = 1; link <= kLinks; ++link)
    nodes.push_back({link % 2 ? "Link" : "Cell", 8, {link - 1, link + 1}});
  nodes.push_back({"End", 1});
  const Graph graph = graph_of(nodes);
  EXPECT_EQ(total_of(total_by_type(graph), "Link").retained, kLinks * 8 + 1);
  EXPECT_THAT(names_of(find_paths(graph, "End")->paths.at(0)), ElementsAre("Link", "Cell*", "End"));
  EXPECT_LE(find_paths(graph, "Link")->paths.size(), 2);
}

TEST(HeapRoles, ComeFromTheRuntimeAndNotFromNames) {
  const Graph graph = graph_of({{"roots", 0, {1, 2}, Role::root},
                                {"stack", 0, {3}, Role::root},
                                {"$cart", 0, {3}, Role::named_root},
                                {"[Cart]", 8, {4}},
                                {"array", 5000, {5}, Role::collection},
                                {"System.Item", 8}});
  const Totals totals = total_by_type(graph);
  EXPECT_EQ(totals.root_nodes, 3);
  EXPECT_EQ(total_of(totals, "$cart").held, 5016);
  ASSERT_EQ(totals.holders.size(), 1);
  EXPECT_EQ(std::tuple(totals.holders[0].type.name, totals.holders[0].collection),
            std::tuple("[Cart]", "array"));
  EXPECT_THAT(names_of(find_paths(graph, "Item")->paths.at(0)),
              ElementsAre("$cart", "[Cart]", "array", "System.Item"));
}

}  // namespace
}  // namespace hotprobe::heap
