// The objects of a managed heap and their references, in flat arrays: 24 bytes an object and 4 a reference.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hotprobe::dotnet::heap {

using NodeId = uint32_t;
using TypeId = uint32_t;
constexpr NodeId kNoNode = UINT32_MAX;

struct Type {
  std::string name;
  std::string module;

  // A node such as "[static var Cache.items]" stands for a root, not for an object.
  bool is_root() const { return name.starts_with('['); }
  bool operator==(const Type&) const = default;
};

struct Graph {
  std::vector<Type> types;
  NodeId root = 0;

  // By node.
  std::vector<TypeId> type;
  std::vector<uint64_t> size;
  std::vector<uint64_t> address;
  std::vector<uint32_t> first_edge{0};  // has one more entry, for the end

  std::vector<NodeId> edges;
  bool wide_pointers = true;
  // What a reader should know about the figures.
  std::vector<std::string> notes;

  NodeId nodes() const { return static_cast<NodeId>(type.size()); }
  std::span<const NodeId> children(NodeId node) const {
    return std::span(edges).subspan(first_edge[node], first_edge[node + 1] - first_edge[node]);
  }
};

}  // namespace hotprobe::dotnet::heap
