#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "profile/builder.h"
#include "target/process.h"
#include "unwind/jit_code.h"
#include "unwind/native_module.h"

namespace hotprobe::unwind {

// One instruction in an ELF file.
struct NativeSite {
  profile::FrameRef frame;
  std::optional<FrameRule> rule;
  bool in_libc = false;
  bool starts_function = false;
  uint64_t function = 0;  // where that starts, if it is known
};

// The executable mappings of a process, and the ELF files behind them, each read when it is first needed.
class AddressSpace {
 public:
  AddressSpace(const target::Process& process, profile::RecordingBuilder& builder, const JitCode& jit_code);

  // Null if the address is not in an ELF file. Valid until the next call of any function here.
  const NativeSite* native_site(uint64_t address);
  // The first bytes of the function there; empty if it is not in an ELF file.
  std::string prologue_at(uint64_t address) const;
  const target::Mapping* code_mapping(uint64_t address) const;

  // Reads the mappings again if they are older than this, and than ten times what the last reading took.
  void refresh_if_older_than(int64_t age_ns);
  int64_t read_at_ns() const { return read_at_ns_; }

 private:
  struct Region {
    target::Mapping mapping;
    bool examined = false;
    const NativeModule* module = nullptr;
  };
  const Region* find_region(uint64_t address) const;
  const NativeModule* load_module(const target::Mapping& mapping);
  std::optional<target::ElfFile> open_elf(const target::Mapping& mapping) const;
  std::optional<target::ElfFile> open_debug_file(const target::Mapping& mapping,
                                                 const target::ElfFile& elf) const;

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  const JitCode& jit_code_;
  std::vector<Region> regions_;
  std::map<std::pair<uint64_t, std::string>, std::unique_ptr<NativeModule>> modules_;  // by inode and path
  std::unordered_map<uint64_t, NativeSite> sites_;
  size_t module_bytes_ = 0;
  int64_t read_at_ns_ = 0;
  int64_t pause_ns_ = 0;
};

}  // namespace hotprobe::unwind
