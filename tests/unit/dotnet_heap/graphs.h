#pragma once

#include <algorithm>

#include "dotnet/heap/totals.h"
#include "support/property.h"

namespace hotprobe::testing {

struct NodeSpec {
  std::string type;
  uint64_t size = 0;
  std::vector<dotnet::heap::NodeId> children;
};

// The first node is the root.
inline dotnet::heap::Graph graph_of(const std::vector<NodeSpec>& nodes) {
  dotnet::heap::Graph graph;
  for (const NodeSpec& node : nodes) {
    const auto known = std::ranges::find(graph.types, node.type, &dotnet::heap::Type::name);
    graph.type.push_back(known - graph.types.begin());
    if (known == graph.types.end()) graph.types.push_back({node.type});
    graph.size.push_back(node.size);
    graph.address.push_back(graph.address.size() * 8);
    graph.edges.insert(graph.edges.end(), node.children.begin(), node.children.end());
    graph.first_edge.push_back(graph.edges.size());
  }
  return graph;
}

inline dotnet::heap::Graph random_graph(Random& random, size_t most_nodes) {
  std::vector<NodeSpec> nodes(1 + random.below(most_nodes));
  for (NodeSpec& node : nodes) {
    node.type = random.text_from("AB", 2) + "T";
    node.size = random.below(uint64_t{1} << random.below(31));
    node.children.resize(random.below(4));
    for (auto& child : node.children) child = random.below(nodes.size());
  }
  return graph_of(nodes);
}

inline dotnet::heap::TypeTotal total_of(const dotnet::heap::Totals& totals, std::string_view name) {
  const auto found =
      std::ranges::find_if(totals.types, [&](const auto& total) { return total.type.name == name; });
  return found == totals.types.end() ? dotnet::heap::TypeTotal{} : *found;
}

}  // namespace hotprobe::testing
