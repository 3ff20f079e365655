#include "dotnet/heap/holders.h"

#include <algorithm>
#include <map>

#include "dotnet/heap/type_names.h"

namespace hotprobe::dotnet::heap {
namespace {

constexpr uint64_t kPartsOfHeap = 20;
// A type with more objects is an element, such as the link of a list, and not what owns them.
constexpr uint32_t kMostOfAnOwner = 100;

class Finder {
 public:
  Finder(const Graph& graph, const DominatorTree& tree, std::span<const uint64_t> retained)
      : graph_(graph), tree_(tree), retained_(retained) {
    std::vector<uint32_t> counts(graph.types.size());
    for (const TypeId type : graph.type) ++counts[type];
    for (TypeId type = 0; type < counts.size(); ++type)
      roles_.push_back(counts[type] > kMostOfAnOwner ? Role::part : role_of(graph.types[type]));
  }

  std::vector<Holder> find() const {
    std::map<uint32_t, Holder> by_number;
    for (const uint32_t end : ends_of_large_branches()) {
      const std::vector<uint32_t> way = objects_above(end);
      if (way.empty()) continue;
      const size_t owner = owner_among(way);
      Holder holder{type_of(way[owner]), static_cast<int64_t>(retained_[way[owner]])};
      holder.type.name = without_size_class(holder.type.name);
      for (size_t below = owner; below-- > 0 && holder.collection.empty();) {
        const Type& type = type_of(way[below]);
        if (is_collection(type)) holder.collection = without_size_class(type.name);
      }
      if (role(way[owner]) == Role::part) holder.collection.clear();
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
  Role role(uint32_t number) const { return roles_[graph_.type[tree_.node[number]]]; }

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
    const auto nearest =
        std::ranges::find_if(way, [&](uint32_t number) { return role(number) != Role::part; });
    if (nearest == way.end()) return way.size() - 1;
    for (auto at = nearest; at != way.end() && retained_[*at] / 2 <= retained_[*nearest]; ++at) {
      if (role(*at) == Role::application) return at - way.begin();
    }
    return nearest - way.begin();
  }

  const Graph& graph_;
  const DominatorTree& tree_;
  std::span<const uint64_t> retained_;
  std::vector<Role> roles_;  // by type
};

}  // namespace

std::vector<Holder> find_holders(const Graph& graph, const DominatorTree& tree,
                                 std::span<const uint64_t> retained) {
  return Finder(graph, tree, retained).find();
}

}  // namespace hotprobe::dotnet::heap
