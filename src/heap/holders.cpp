#include "heap/holders.h"

#include <algorithm>
#include <map>

namespace hotprobe::heap {
namespace {

constexpr uint64_t kPartsOfHeap = 20;
// A type with more objects is an element, such as the link of a list, and not what owns them.
constexpr uint32_t kMaxOfAnOwner = 100;

class Finder {
 public:
  Finder(const Graph& graph, const DominatorTree& tree, std::span<const uint64_t> retained)
      : graph_(graph), tree_(tree), retained_(retained), counts_(graph.types.size()) {
    for (const TypeId type : graph.type) ++counts_[type];
  }

  std::vector<Holder> find() const {
    std::map<uint32_t, Holder> by_number;
    for (const uint32_t end : ends_of_large_branches()) {
      const std::vector<uint32_t> way = objects_above(end);
      if (way.empty()) continue;
      const size_t owner = owner_among(way);
      Holder holder{type_of(way[owner]).without_suffix(), static_cast<int64_t>(retained_[way[owner]])};
      for (size_t below = owner; below-- > 0 && holder.collection.empty();) {
        const Type& type = type_of(way[below]);
        if (type.role == Role::collection) holder.collection = type.base_name();
      }
      if (is_part(way[owner])) holder.collection.clear();
      by_number.try_emplace(way[owner], std::move(holder));
    }
    std::vector<Holder> holders;
    holders.reserve(by_number.size());
    for (auto& [number, holder] : by_number) holders.push_back(std::move(holder));
    std::ranges::stable_sort(holders, std::greater(), &Holder::retained);
    return holders;
  }

 private:
  const Type& type_of(uint32_t number) const { return graph_.types[graph_.type[tree_.node[number]]]; }
  bool is_part(uint32_t number) const {
    return type_of(number).is_part() || counts_[graph_.type[tree_.node[number]]] > kMaxOfAnOwner;
  }

  // Where memory piles up: the objects that retain much, but through no single other. The largest first.
  std::vector<uint32_t> ends_of_large_branches() const {
    const uint64_t least = retained_[0] / kPartsOfHeap + 1;
    std::vector<bool> has_large_child(retained_.size());
    std::vector<uint32_t> ends;
    for (auto number = static_cast<uint32_t>(retained_.size()); number-- > 1;) {
      if (retained_[number] < least) continue;
      has_large_child[tree_.dominator[number]] = true;
      if (!has_large_child[number]) ends.push_back(number);
    }
    std::ranges::stable_sort(ends, std::greater(), [&](uint32_t number) { return retained_[number]; });
    return ends;
  }

  // From the object itself up to the last before a root. Of a run of one type, only the highest.
  std::vector<uint32_t> objects_above(uint32_t number) const {
    std::vector<uint32_t> way;
    for (; number != 0 && !type_of(number).is_root(); number = tree_.dominator[number]) {
      if (!way.empty() && &type_of(way.back()) == &type_of(number)) way.pop_back();
      way.push_back(number);
    }
    return way;
  }

  // The nearest object that is no mere part, or an application's object that is little more than its wrapper.
  size_t owner_among(const std::vector<uint32_t>& way) const {
    const auto nearest = std::ranges::find_if(way, [&](uint32_t number) { return !is_part(number); });
    if (nearest == way.end()) return way.size() - 1;
    for (auto at = nearest; at != way.end() && retained_[*at] / 2 <= retained_[*nearest]; ++at) {
      if (!is_part(*at) && type_of(*at).role == Role::application) return at - way.begin();
    }
    return nearest - way.begin();
  }

  const Graph& graph_;
  const DominatorTree& tree_;
  std::span<const uint64_t> retained_;
  std::vector<uint32_t> counts_;  // of objects, by type
};

}  // namespace

std::vector<Holder> find_holders(const Graph& graph, const DominatorTree& tree,
                                 std::span<const uint64_t> retained) {
  return Finder(graph, tree, retained).find();
}

}  // namespace hotprobe::heap
