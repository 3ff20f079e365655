#pragma once

#include <functional>
#include <unordered_map>

#include "dotnet/clr/managed_code.h"
#include "dotnet/clr/source_lines.h"
#include "dotnet/objects/code_finder.h"
#include "unwind/stack_walker.h"

namespace hotprobe::dotnet::live {

// Tells the unwinder about managed code, from the map that EventPipe, a perf map or the runtime's memory
// fills.
class PerfCode : public dotnet::clr::ManagedCode {
 public:
  // What it means that an address is not in the map.
  enum class Knowledge : uint8_t {
    none_yet,  // the map is not to be used at all
    partial,   // it may be a method that we have not heard of
    complete,  // it is a stub
  };

  // `map` is null if there is none. With a `finder`, the map is filled from the runtime's memory.
  PerfCode(const target::Process& process, clr::FindPdb find_pdb, CodeMap* map, objects::CodeFinder* finder,
           profile::RecordingBuilder& builder);

  void set_knowledge(Knowledge knowledge) { knowledge_ = knowledge; }
  unwind::JitSite find(uint64_t address, int64_t time_ns) override;
  unwind::JitSite outline(uint64_t address) override;

  // A few instructions from `address` on; empty if we may not read the target's memory.
  std::string read_code(uint64_t address) const;

 private:
  struct Extent {
    uint64_t start = 0;
    uint64_t size = 0;
  };

  const Code* look_up(uint64_t address, int64_t time_ns);
  bool is_in_precompiled(const Code& code, uint64_t address);
  std::optional<Extent> precompiled_function(const target::Mapping& mapping, uint64_t address) const;
  const target::Mapping* mapping_of(uint64_t address);

  const target::Process& process_;
  CodeMap* map_;
  objects::CodeFinder* finder_;
  profile::RecordingBuilder& builder_;
  unwind::AddressSpace address_space_;
  Fd memory_;
  Knowledge knowledge_ = Knowledge::none_yet;
  std::unordered_map<uint64_t, unwind::JitSite> outlines_;  // by address; precompiled code is never unloaded
  std::unordered_map<uint64_t, Deadline> stubs_;  // where the finder has found no method, for a while
};

}  // namespace hotprobe::dotnet::live
