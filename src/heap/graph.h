// The objects of a heap and their references, in flat arrays: 24 bytes an object and 4 a reference.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotprobe::heap {

using NodeId = uint32_t;
using TypeId = uint32_t;
constexpr NodeId kNoNode = UINT32_MAX;

// What a type is to the reader of a report. The runtime that made the graph decides.
enum class Role : uint8_t {
  application,
  framework,
  standard_library,
  internal,    // a helper of a framework or the standard library, such as the node of a map
  collection,  // also an array
  // These nodes stand for roots, not for objects.
  root,
  named_root,  // one variable, such as a static field
};

struct Type {
  std::string name;
  std::string module;
  Role role = Role::application;
  // Some tools split a type by the size of its objects, and tell the parts apart by a suffix to the name.
  size_t suffix_bytes = 0;

  std::string_view base_name() const { return std::string_view(name).substr(0, name.size() - suffix_bytes); }
  Type without_suffix() const { return {std::string(base_name()), module, role}; }
  bool is_root() const { return role == Role::root || role == Role::named_root; }
  // It could belong to anything, so its name says nothing about who holds the memory.
  bool is_part() const { return role == Role::internal || role == Role::collection; }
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

}  // namespace hotprobe::heap
