// Lengauer and Tarjan's algorithm with path compression, O(references x log objects). Nothing recurses,
// because a linked list is as deep as it is long.
#include "dotnet/heap/dominators.h"

#include <algorithm>
#include <numeric>

namespace hotprobe::dotnet::heap {
namespace {

// All by depth-first number.
struct Search {
  std::vector<NodeId> node;
  std::vector<uint32_t> parent;
  std::vector<uint32_t> first_predecessor;
  std::vector<uint32_t> predecessors;
};

// Returns each node's number.
std::vector<uint32_t> number_nodes(const Graph& graph, Search& search) {
  std::vector<uint32_t> number(graph.nodes(), kNoNode);
  std::vector<uint32_t> next_edges;  // of the nodes from the root to `current`
  search.node.reserve(graph.nodes());
  search.parent.reserve(graph.nodes());
  uint32_t current = 0;
  const auto enter = [&](NodeId node) {
    search.parent.push_back(current);
    current = number[node] = static_cast<uint32_t>(search.node.size());
    search.node.push_back(node);
    next_edges.push_back(graph.first_edge[node]);
  };
  for (enter(graph.root); !next_edges.empty();) {
    if (next_edges.back() == graph.first_edge[search.node[current] + 1]) {
      next_edges.pop_back();
      current = search.parent[current];
    } else if (const NodeId child = graph.edges[next_edges.back()++]; number[child] == kNoNode) {
      enter(child);
    }
  }
  return number;
}

Search search_from_root(const Graph& graph) {
  Search search;
  const std::vector<uint32_t> number = number_nodes(graph, search);
  // Most references are the one by which the search came, and those need no storing.
  const auto for_each_other_edge = [&](auto visit) {
    for (uint32_t from = 0; from < search.node.size(); ++from) {
      for (const NodeId child : graph.children(search.node[from]))
        if (search.parent[number[child]] != from) visit(from, number[child]);
    }
  };
  std::vector<uint32_t>& first = search.first_predecessor;
  first.assign(search.node.size() + 1, 0);
  for_each_other_edge([&](uint32_t, uint32_t to) { ++first[to]; });
  std::partial_sum(first.begin(), first.end(), first.begin());
  search.predecessors.resize(first.back());
  for_each_other_edge([&](uint32_t from, uint32_t to) { search.predecessors[--first[to]] = from; });
  return search;
}

// The nodes above `limit` hang on their parents.
class Forest {
 public:
  Forest(std::vector<uint32_t> parents, const std::vector<uint32_t>& semi)
      : ancestor_(std::move(parents)), best_(ancestor_.size()), semi_(semi) {
    std::iota(best_.begin(), best_.end(), 0);
  }

  // Only of a node that does not hang yet.
  uint32_t parent(uint32_t node) const { return ancestor_[node]; }

  // The one with the least semidominator on the way from `node` up to `limit`.
  uint32_t best_above(uint32_t node, uint32_t limit) {
    if (node <= limit) return node;
    for (uint32_t step = node; ancestor_[step] > limit; step = ancestor_[step]) path_.push_back(step);
    for (; !path_.empty(); path_.pop_back()) {
      const uint32_t step = path_.back();
      const uint32_t above = ancestor_[step];
      if (semi_[best_[above]] < semi_[best_[step]]) best_[step] = best_[above];
      ancestor_[step] = ancestor_[above];
    }
    return best_[node];
  }

 private:
  std::vector<uint32_t> ancestor_;
  std::vector<uint32_t> best_;
  std::vector<uint32_t> path_;
  const std::vector<uint32_t>& semi_;
};

}  // namespace

DominatorTree find_dominators(const Graph& graph) {
  Search search = search_from_root(graph);
  const auto count = static_cast<uint32_t>(search.node.size());
  std::vector<uint32_t> semi(count);
  std::iota(semi.begin(), semi.end(), 0);
  Forest forest(std::move(search.parent), semi);

  // An entry is in turn the head of the node's bucket, its link in another's, and its dominator.
  std::vector<uint32_t> link(count, kNoNode);
  for (uint32_t node = count; node-- > 0;) {
    for (uint32_t waiting = link[node]; waiting != kNoNode;) {
      const uint32_t next = link[waiting];
      const uint32_t best = forest.best_above(waiting, node);
      link[waiting] = semi[best] < semi[waiting] ? best : node;
      waiting = next;
    }
    if (node == 0) break;
    semi[node] = forest.parent(node);
    for (uint32_t edge = search.first_predecessor[node]; edge < search.first_predecessor[node + 1]; ++edge)
      semi[node] = std::min(semi[node], semi[forest.best_above(search.predecessors[edge], node)]);
    link[node] = link[semi[node]];
    link[semi[node]] = node;
  }
  link[0] = 0;
  for (uint32_t node = 1; node < count; ++node)
    if (link[node] != semi[node]) link[node] = link[link[node]];
  return {std::move(search.node), std::move(link)};
}

}  // namespace hotprobe::dotnet::heap
