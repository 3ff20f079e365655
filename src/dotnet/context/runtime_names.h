#pragma once

#include <unordered_map>

#include "dotnet/objects/clr.h"
#include "unwind/stack_walker.h"

namespace hotprobe::dotnet::context {

// The runtime's library has no symbols. But its tables lead to the functions by which managed code enters it,
// and those say what the time below them is for. The runtime and the builder must outlive it.
class RuntimeNames {
 public:
  RuntimeNames(objects::Clr& clr, profile::RecordingBuilder& builder) : clr_(clr), builder_(builder) {}

  // Gives the runtime's nameless frames at the leaf one name, where it has one. `in_pause` is none if the
  // engine cannot tell.
  void name(unwind::Walk& walk, std::string_view thread_name, std::optional<bool> in_pause);

 private:
  struct Anchor {
    uint64_t name_address = 0;  // until it is read
    std::string name;
  };

  void find_anchors();
  void find_named_functions(std::string_view data);
  void add_helper(uint64_t address, std::string_view name, int jumps_left);
  std::string name_of(uint64_t function);
  std::string name_run(const unwind::Walk& walk, std::span<const size_t> run, std::string_view thread_name,
                       std::optional<bool> in_pause);

  objects::Clr& clr_;
  profile::RecordingBuilder& builder_;
  bool has_searched_ = false;
  std::unordered_map<uint64_t, Anchor> anchors_;
  objects::AddressRange copied_barriers_;
};

}  // namespace hotprobe::dotnet::context
