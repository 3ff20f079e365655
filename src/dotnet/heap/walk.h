// One walk of a heap as the runtime reports it, by addresses, and the graph that it becomes.
#pragma once

#include <unordered_map>

#include "base/result.h"
#include "dotnet/heap/types.h"

namespace hotprobe::dotnet::heap {

// Keeps sums of sizes from a corrupt stream within 63 bits.
constexpr uint64_t kLargestObject = uint64_t{1} << 36;

// The runtime's ids of types and modules. Their names may come after the objects.
struct Names {
  struct Described {
    std::string name;
    uint64_t module = 0;
  };
  std::unordered_map<uint64_t, Described> types;
  std::unordered_map<uint64_t, std::string> modules;

  Type of(uint64_t type) const;
};

enum class RootKind : uint8_t {
  local,
  static_field,
  thread_static_field,
  strong_handle,
  pinning_handle,
  finalizer,
  counted_handle,
  dependent_handle,
  other,
};

class Walk {
 public:
  struct Root {
    uint64_t object = 0;
    RootKind kind = RootKind::other;
    uint64_t type = 0;  // that the runtime gives with a static field
    std::string field;
  };

  // Each object takes its references from one flat list, in turn.
  void add_object(uint64_t address, uint64_t size, uint64_t type, uint64_t references);
  void give_last_object(uint64_t references);
  void add_reference(uint64_t address) { targets_.push_back(address); }
  void add_root(Root root) { roots_.push_back(std::move(root)); }
  // An entry of a ConditionalWeakTable: the key keeps the value alive.
  void add_dependency(uint64_t key, uint64_t value) { dependencies_.emplace_back(key, value); }

  Result<Graph> finish(const Names& names) &&;

 private:
  class Index;
  void resolve_references(const Index& index);
  void add_root_nodes(const Index& index, const Names& names);

  Graph graph_;
  uint64_t announced_references_ = 0;
  std::vector<uint64_t> targets_;
  std::vector<Root> roots_;
  std::vector<std::pair<uint64_t, uint64_t>> dependencies_;
  std::unordered_map<uint64_t, TypeId> type_ids_;
  uint64_t last_type_ = 0;
};

}  // namespace hotprobe::dotnet::heap
