#pragma once

#include <optional>
#include <string>
#include <vector>

#include "unwind/frame_rule.h"

namespace hotprobe::unwind {

// The call frame information of one library: its .eh_frame section. What cannot be read is left out.
class EhFrame {
 public:
  EhFrame() = default;
  EhFrame(std::string bytes, uint64_t section_address);

  size_t size_bytes() const { return bytes_.size() + functions_.size() * sizeof(Function); }
  std::optional<uint64_t> function_start(uint64_t address) const;
  // The rule refers to this object's bytes.
  std::optional<FrameRule> rule_at(uint64_t address) const;

 private:
  struct Function {
    uint64_t start;
    uint32_t size;
    uint32_t entry_offset;
  };
  const Function* find(uint64_t address) const;

  std::string bytes_;
  uint64_t section_address_ = 0;
  std::vector<Function> functions_;
};

}  // namespace hotprobe::unwind
