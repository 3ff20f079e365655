#pragma once

#include <set>
#include <unordered_set>

#include "dotnet/objects/clr.h"
#include "wire/copy_plan.h"

namespace hotprobe::dotnet::context {

// Writes the plan by which samples take objects along: all that Awaiters and Requests will look at.
class CopyRules {
 public:
  explicit CopyRules(objects::Clr& clr);

  // Finds the types that have been loaded since. It is cheap to call often.
  void refresh();
  // For generic types and arrays, which cannot be found by name.
  void learn(const objects::Type& type);
  // Goes on for a moment with one search of the heap. Otherwise the first sample in each async iterator or
  // pooled method would only teach its type.
  void learn_from_heap(const target::Process& process);
  // A `lock` of 0 frees the place.
  void watch(size_t place, uint64_t lock, uint32_t holder);

  const wire::CopyPlan& plan() const { return *plan_; }
  // Whether the plan has changed since the last call.
  bool take_change() { return std::exchange(has_changed_, false); }

 private:
  void find_named_types(const objects::Clr::ListedModule& listed);
  void add(const objects::Type& type);

  objects::Clr& clr_;
  std::unique_ptr<wire::CopyPlan> plan_ = std::make_unique<wire::CopyPlan>();
  size_t rule_count_ = 1;
  std::set<uint64_t> searched_modules_;
  std::unordered_set<uint64_t> met_types_;
  uint32_t assembly_count_ = 0;
  std::vector<std::pair<objects::ModuleRef, uint32_t>> unloaded_types_;  // each with its row
  Deadline next_refresh_ = Deadline::after(0);
  int64_t last_load_ns_ = 0;
  Deadline next_type_look_ = Deadline::after(0);
  uint64_t heap_place_ = 0;
  int heap_looks_ = 0;
  bool has_changed_ = false;
};

}  // namespace hotprobe::dotnet::context
