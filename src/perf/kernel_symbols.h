#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/recording.h"

namespace hotprobe::perf {

// The kernel's function names.
class KernelSymbols {
 public:
  // Empty where kernel.kptr_restrict or the lack of CAP_SYSLOG hides the addresses.
  static KernelSymbols load();
  static KernelSymbols parse(std::string_view kallsyms);

  bool empty() const { return symbols_.empty(); }

  // "[kernel]" for an address without a name.
  profile::Frame frame_at(uint64_t address) const;

 private:
  struct Symbol {
    uint64_t address;
    size_t name;  // offset of "function\t[module]\0" in names_
  };
  std::vector<Symbol> symbols_;  // by address
  std::string names_;
};

}  // namespace hotprobe::perf
