#pragma once

#include <algorithm>

#include "heap/paths.h"
#include "heap/totals.h"
#include "support/property.h"

namespace hotprobe::testing {

struct NodeSpec {
  std::string type;
  uint64_t size = 0;
  std::vector<heap::NodeId> children;
  heap::Role role = heap::Role::application;
};

// The first node is the root.
inline heap::Graph graph_of(const std::vector<NodeSpec>& nodes) {
  heap::Graph graph;
  for (const NodeSpec& node : nodes) {
    const auto known = std::ranges::find(graph.types, node.type, &heap::Type::name);
    graph.type.push_back(known - graph.types.begin());
    if (known == graph.types.end()) graph.types.push_back({node.type, "", node.role});
    graph.size.push_back(node.size);
    graph.address.push_back(graph.address.size() * 8);
    graph.edges.insert(graph.edges.end(), node.children.begin(), node.children.end());
    graph.first_edge.push_back(graph.edges.size());
  }
  return graph;
}

inline heap::Graph random_graph(Random& random, size_t most_nodes) {
  std::vector<NodeSpec> nodes(1 + random.below(most_nodes));
  for (NodeSpec& node : nodes) {
    node.type = random.text_from("AB", 2) + "T";
    node.size = random.below(uint64_t{1} << random.below(31));
    node.children.resize(random.below(4));
    for (auto& child : node.children) child = random.below(nodes.size());
  }
  return graph_of(nodes);
}

inline heap::TypeTotal total_of(const heap::Totals& totals, std::string_view name) {
  const auto found =
      std::ranges::find_if(totals.types, [&](const auto& total) { return total.type.name == name; });
  return found == totals.types.end() ? heap::TypeTotal{} : *found;
}

inline std::vector<std::string> names_of(const heap::Path& path) {
  std::vector<std::string> names;
  names.reserve(path.steps.size());
  for (const heap::Path::Step& step : path.steps) names.push_back(step.type.name + (step.repeats ? "*" : ""));
  return names;
}

}  // namespace hotprobe::testing
