// Lengauer and Tarjan's algorithm with path compression, O(references x log objects). Nothing recurses,
// because a linked list is as deep as it is long. Its time is that of its cache misses, hence the
// prefetching.
#include "heap/dominators.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace hotprobe::heap {
namespace {

constexpr size_t kAhead = 16;

struct Reference {
  uint32_t from, to;
};

// All by depth-first number.
struct Search {
  std::vector<NodeId> node;
  std::vector<uint32_t> parent;
  // Most references are the one by which the search came, and those need no storing.
  std::vector<Reference> others;
};

Search search_from_root(const Graph& graph) {
  Search search;
  std::vector<uint32_t> number(graph.nodes(), kNoNode);
  std::vector<uint32_t> next_edges;  // of the nodes from the root to `current`
  search.node.reserve(graph.nodes());
  search.parent.reserve(graph.nodes());
  search.others.reserve(graph.edges.size());
  uint32_t current = 0;
  const auto enter = [&](NodeId node) {
    search.parent.push_back(current);
    current = number[node] = static_cast<uint32_t>(search.node.size());
    search.node.push_back(node);
    next_edges.push_back(graph.first_edge[node]);
    const std::span children = graph.children(node);
    for (const NodeId child : children.first(std::min(kAhead, children.size())))
      __builtin_prefetch(&number[child]);
  };
  for (enter(graph.root); !next_edges.empty();) {
    if (next_edges.back() == graph.first_edge[search.node[current] + 1]) {
      next_edges.pop_back();
      current = search.parent[current];
    } else if (const NodeId child = graph.edges[next_edges.back()++]; number[child] == kNoNode) {
      enter(child);
    } else {
      search.others.push_back({current, number[child]});
    }
  }
  return search;
}

void sort_by_target(std::vector<Reference>& references, uint64_t nodes) {
  constexpr uint32_t kBits = 8;
  std::vector<Reference> sorted(references.size());
  for (uint32_t shift = 0; nodes >> shift > 0; shift += kBits) {
    const auto digit = [shift](Reference reference) { return reference.to >> shift & ((1 << kBits) - 1); };
    std::array<size_t, 1 << kBits> places{};
    for (const Reference reference : references) ++places[digit(reference)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const Reference reference : references) sorted[places[digit(reference)]++] = reference;
    references.swap(sorted);
  }
}

// The nodes above `limit` hang on their parents.
class Forest {
 public:
  struct Best {
    uint32_t node, semi;
  };

  explicit Forest(const std::vector<uint32_t>& parents) {
    entries_.reserve(parents.size());
    for (const uint32_t parent : parents) entries_.push_back({parent});
  }

  void hang(uint32_t node, uint32_t semi) { entries_[node].best = {node, semi}; }
  void prefetch(uint32_t node) const { __builtin_prefetch(&entries_[node]); }

  // The one with the least semidominator on the way from `node` up to `limit`.
  Best best_above(uint32_t node, uint32_t limit) {
    if (node <= limit) return {node, node};
    for (uint32_t step = node; entries_[step].ancestor > limit; step = entries_[step].ancestor)
      path_.push_back(step);
    for (; !path_.empty(); path_.pop_back()) {
      Entry& step = entries_[path_.back()];
      const Entry& above = entries_[step.ancestor];
      if (above.best.semi < step.best.semi) step.best = above.best;
      step.ancestor = above.ancestor;
    }
    return entries_[node].best;
  }

 private:
  struct Entry {
    uint32_t ancestor;
    Best best;
  };
  std::vector<Entry> entries_;
  std::vector<uint32_t> path_;
};

}  // namespace

[[gnu::flatten]] DominatorTree find_dominators(const Graph& graph) {
  Search search = search_from_root(graph);
  const auto count = static_cast<uint32_t>(search.node.size());
  std::vector<Reference>& others = search.others;
  sort_by_target(others, count);
  Forest forest(search.parent);
  std::vector<uint32_t> semi = std::move(search.parent);

  // An entry is in turn the head of the node's bucket, its link in another's, and its dominator.
  std::vector<uint32_t> link(count, kNoNode);
  for (uint32_t node = count; node-- > 0;) {
    for (uint32_t waiting = link[node]; waiting != kNoNode;) {
      const uint32_t next = link[waiting];
      const Forest::Best best = forest.best_above(waiting, node);
      link[waiting] = best.semi < node ? best.node : node;
      waiting = next;
    }
    if (node == 0) break;
    for (; !others.empty() && others.back().to == node; others.pop_back()) {
      if (others.size() > kAhead) forest.prefetch(others[others.size() - kAhead].from);
      semi[node] = std::min(semi[node], forest.best_above(others.back().from, node).semi);
    }
    forest.hang(node, semi[node]);
    link[node] = link[semi[node]];
    link[semi[node]] = node;
  }
  link[0] = 0;
  for (uint32_t node = 1; node < count; ++node)
    if (link[node] != semi[node]) link[node] = link[link[node]];
  return {std::move(search.node), std::move(link)};
}

}  // namespace hotprobe::heap
