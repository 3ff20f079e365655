#include "dotnet/heap/walk.h"

#include <algorithm>
#include <bit>
#include <map>
#include <random>

#include "base/text.h"

namespace hotprobe::dotnet::heap {
namespace {

// Leaves room for the nodes and references that stand for roots.
constexpr uint64_t kMaxItems = 0x7FFF'FFFF;

// The made-up nodes above a root, with dotnet-gcdump's names.
std::vector<std::string> groups_of(const Walk::Root& root, const Type& value_type, const Names& names) {
  const auto field = [&] {
    const std::string field_name = root.field.empty() ? "?" : root.field;
    if (root.type == 0) return fmt::format("[static var {}]", field_name);
    // CoreCLR gives the type of the value, and MonoVM the one that declares the field.
    const std::string type = names.of(root.type).name;
    return type == value_type.name ? fmt::format("[static var {}: {}]", field_name, type)
                                   : fmt::format("[static var {}.{}]", type, field_name);
  };
  switch (root.kind) {
    case RootKind::local:
      return {"[local vars]"};
    case RootKind::static_field:
      return {"[static vars]", field()};
    case RootKind::thread_static_field:
      return {"[thread static vars]", field()};
    case RootKind::strong_handle:
      return {"[other roots]", "[strong Handles]"};
    case RootKind::pinning_handle:
      return {"[other roots]", "[pinning Handles]"};
    case RootKind::finalizer:
      return {"[other roots]", "[finalizer Handles]"};
    case RootKind::counted_handle:
      return {"[other roots]", "[COM/WinRT Objects]"};
    case RootKind::dependent_handle:
      return {"[other roots]", "[Dependent Handles]"};
    case RootKind::other:
      break;
  }
  return {"[other roots]", "[other Handles]"};
}

}  // namespace

Type Names::of(uint64_t type) const {
  const auto described = types.find(type);
  if (described == types.end() || described->second.name.empty()) return {fmt::format("UNKNOWN {:#x}", type)};
  const auto module = modules.find(described->second.module);
  return make_type(described->second.name, module == modules.end() ? "" : module->second);
}

// From address to node. The table holds only node numbers, a quarter of the size of a map.
class Walk::Index {
 public:
  explicit Index(const std::vector<uint64_t>& addresses)
      : addresses_(addresses), slots_(std::bit_ceil(addresses.size() * 3 / 2 + 2), kNoNode) {
    for (NodeId node = 0; node < addresses.size(); ++node) {
      if (node + 2 * kAhead < addresses.size()) {
        prefetch(addresses[node + 2 * kAhead]);
        prefetch_node(addresses[node + kAhead]);
      }
      slots_[slot_of(addresses[node])] = node;
    }
  }

  static constexpr size_t kAhead = 16;
  void prefetch(uint64_t address) const { __builtin_prefetch(&slots_[home_of(address)]); }
  // Some time after prefetch(), which fetched what this reads.
  void prefetch_node(uint64_t address) const {
    if (const NodeId node = slots_[home_of(address)]; node != kNoNode) __builtin_prefetch(&addresses_[node]);
  }
  NodeId find(uint64_t address) const { return slots_[slot_of(address)]; }
  // Objects that were made together lie together.
  NodeId find_near(NodeId node, uint64_t address) const {
    for (const NodeId neighbour : {node + 1, node - 1}) {
      if (neighbour < addresses_.size() && addresses_[neighbour] == address) return neighbour;
    }
    return find(address);
  }

 private:
  size_t home_of(uint64_t address) const {
    const uint64_t mixed = address * multiplier_;
    return ((mixed ^ mixed >> 32) * 0x9E37'79B9'7F4A'7C15 >> 32) & (slots_.size() - 1);
  }
  size_t slot_of(uint64_t address) const {
    size_t slot = home_of(address);
    while (slots_[slot] != kNoNode && addresses_[slots_[slot]] != address)
      slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  const std::vector<uint64_t>& addresses_;
  std::vector<NodeId> slots_;
  // Random, so that no file can make all its addresses collide.
  uint64_t multiplier_ = uint64_t{std::random_device()()} << 32 | 0x7F4A'7C15;
};

void Walk::add_object(uint64_t address, uint64_t size, uint64_t type, uint64_t references) {
  const bool as_last = !graph_.type.empty() && type == last_type_;
  graph_.type.push_back(as_last ? graph_.type.back()
                                : type_ids_.try_emplace(type, type_ids_.size()).first->second);
  last_type_ = type;
  graph_.address.push_back(address);
  graph_.size.push_back(std::min(size, kLargestObject));
  graph_.first_edge.push_back(0);
  give_last_object(references);
}

void Walk::give_last_object(uint64_t references) {
  announced_references_ += std::min(references, kMaxItems + 1);
  if (!graph_.type.empty()) graph_.first_edge.back() = static_cast<uint32_t>(announced_references_);
}

void Walk::resolve_references(const Index& index) {
  std::vector<std::pair<NodeId, NodeId>> extra;
  for (const auto& [key, value] : dependencies_) {
    const NodeId from = index.find(key);
    const NodeId to = index.find(value);
    if (from != kNoNode && to != kNoNode) extra.emplace_back(from, to);
  }
  std::ranges::sort(extra, std::greater());

  graph_.edges.reserve(targets_.size() + extra.size() + 3 * roots_.size());
  size_t next = 0;
  for (NodeId node = 0; node < graph_.nodes(); ++node) {
    for (const size_t end = graph_.first_edge[node + 1]; next < end; ++next) {
      if (next + 2 * Index::kAhead < targets_.size()) {
        index.prefetch(targets_[next + 2 * Index::kAhead]);
        index.prefetch_node(targets_[next + Index::kAhead]);
      }
      // Frozen objects, such as literal strings, lie outside the heap and are not walked.
      if (const NodeId child = index.find_near(node, targets_[next]); child != kNoNode)
        graph_.edges.push_back(child);
    }
    for (; !extra.empty() && extra.back().first == node; extra.pop_back())
      graph_.edges.push_back(extra.back().second);
    graph_.first_edge[node + 1] = static_cast<uint32_t>(graph_.edges.size());
  }
  targets_ = std::vector<uint64_t>();
}

void Walk::add_root_nodes(const Index& index, const Names& names) {
  struct Group {
    std::string name;
    std::vector<NodeId> children;
  };
  graph_.root = graph_.nodes();
  std::vector<Group> groups{{"[.NET Roots]"}};
  std::map<std::pair<size_t, std::string>, size_t> by_parent;
  for (const Root& root : roots_) {
    const NodeId object = index.find(root.object);
    if (object == kNoNode) continue;
    size_t group = 0;
    for (const std::string& name : groups_of(root, graph_.types[graph_.type[object]], names)) {
      const auto [entry, added] = by_parent.try_emplace({group, name}, groups.size());
      if (added) {
        groups[group].children.push_back(static_cast<NodeId>(graph_.root + groups.size()));
        groups.push_back({name});
      }
      group = entry->second;
    }
    groups[group].children.push_back(object);
  }
  if (groups.size() == 1)
    graph_.notes.emplace_back("the dump has no roots, so nothing shows what holds objects");
  for (Group& group : groups) {
    graph_.type.push_back(static_cast<TypeId>(graph_.types.size()));
    graph_.types.push_back(make_type(std::move(group.name)));
    graph_.size.push_back(0);
    graph_.address.push_back(0);
    graph_.edges.insert(graph_.edges.end(), group.children.begin(), group.children.end());
    graph_.first_edge.push_back(static_cast<uint32_t>(graph_.edges.size()));
  }
}

Result<Graph> Walk::finish(const Names& names) && {
  if (std::max<uint64_t>(graph_.type.size(), announced_references_) > kMaxItems)
    return fail("the heap has more than {} objects or references", format_count(kMaxItems));
  if (announced_references_ != targets_.size()) {
    return fail("its objects have {} references, but {} arrived",
                format_count(static_cast<int64_t>(announced_references_)),
                format_count(std::ssize(targets_)));
  }
  graph_.types.resize(type_ids_.size());
  size_t unnamed = 0;
  for (const auto& [runtime_id, id] : type_ids_) {
    graph_.types[id] = names.of(runtime_id);
    unnamed += !names.types.contains(runtime_id);
  }
  if (unnamed > 0)
    graph_.notes.push_back(fmt::format(
        "{} of {} types have no name: CoreCLR names a type only once while any session asks for types",
        unnamed, type_ids_.size()));
  const Index index(graph_.address);
  resolve_references(index);
  add_root_nodes(index, names);
  return std::move(graph_);
}

}  // namespace hotprobe::dotnet::heap
