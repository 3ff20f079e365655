#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/recording.h"
#include "target/elf.h"
#include "unwind/eh_frame.h"

namespace hotprobe::unwind {

// The names and call frame information of one ELF file. Addresses are those of the file.
class NativeModule {
 public:
  // `debug_file` has the symbols that were stripped from `elf`.
  NativeModule(std::string name, target::ElfFile elf, const std::optional<target::ElfFile>& debug_file);

  const std::string& name() const { return name_; }
  const target::ElfFile& elf() const { return elf_; }
  const EhFrame& eh_frame() const { return eh_frame_; }

  size_t size_bytes() const {
    return eh_frame_.size_bytes() + functions_.names.size() +
           functions_.symbols.capacity() * sizeof(target::ElfSymbol) + elf_.size_bytes();
  }

  // Without a symbol the function is named by its start, as "libcoreclr.so+0x1c8e80".
  profile::Frame frame_at(uint64_t address) const;

 private:
  void name_ifunc_variants();

  std::string name_;
  target::ElfFile elf_;
  EhFrame eh_frame_;
  target::SymbolTable functions_;  // by address
};

// "WKS::gc_heap::mark_object_simple": demangled, without the parameters.
std::string readable_symbol(std::string_view symbol);

}  // namespace hotprobe::unwind
