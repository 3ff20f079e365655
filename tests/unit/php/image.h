// The memory of a made-up PHP process.
#pragma once

#include <functional>

#include "php/stack_reader.h"

namespace hotprobe::php::testing {

class Image final : public Memory {
 public:
  static constexpr uint64_t kBase = 4 << 20;
  static constexpr size_t kSize = 512 << 10;
  static constexpr uint64_t kStack = kBase + kSize / 2;
  static constexpr Globals kGlobals{kBase, kBase + 4096, kBase + 5120, kBase + 6144};
  // The instructions of every function, a line each after its first.
  enum Instruction : uint8_t { kCall, kAdd, kInstructionCount };

  explicit Image(const Layout& layout) : layout_(layout) {
    put(kBase + layout.executor_stack, kStack);
    put(kBase + layout.executor_stack_top, kStack);
    put(kBase + layout.executor_stack_end, kBase + kSize);
  }

  size_t copy(std::span<const Range> ranges, char* out) override {
    if (++calls == change_before_call) change();
    size_t total = 0;
    for (const Range range : ranges) {
      if (range.address - kBase >= kSize) break;
      const size_t size = bytes.copy(out + total, range.size, range.address - kBase);
      total += size;
      if (size < range.size) break;
    }
    return total;
  }

  template <typename T>
  void put(uint64_t address, T value) {
    std::memcpy(&bytes[address - kBase], &value, sizeof(value));
  }
  uint64_t allocate(size_t size) { return std::exchange(next_, next_ + (size + 15) / 16 * 16); }

  uint64_t text(std::string_view content) {
    const uint64_t address = allocate(kStringText + content.size() + 1);
    put(address + kStringType, Type::string);
    put(address + kStringLength, content.size());
    bytes.replace(address + kStringText - kBase, content.size(), content);
    return address;
  }

  // Without a file it is an internal one.
  uint64_t function(std::string_view name, std::string_view file = "", uint32_t first_line = 1) {
    const uint64_t address = allocate(256);
    put(address, file.empty() ? FunctionType::internal : FunctionType::user);
    if (!name.empty()) put(address + layout_.function_name, text(name));
    if (file.empty()) return address;
    const uint64_t ops = allocate(size_t{kInstructionCount} * layout_.op_size);
    put(address + layout_.function_file, text(file));
    put(address + layout_.function_first_line, first_line);
    put(address + layout_.function_ops, ops);
    put(address + layout_.function_op_count, uint32_t{kInstructionCount});
    put(ops + layout_.op_code, static_cast<uint8_t>(layout_.do_fcall));
    put(ops + layout_.op_line, first_line + 1);
    put(ops + layout_.op_size + layout_.op_line, first_line + 2);
    return address;
  }

  uint64_t push(uint64_t function, Instruction at = kCall, bool from_c = false) {
    const uint64_t caller = get(kBase + layout_.executor_frame);
    const uint64_t frame = get(kBase + layout_.executor_stack_top);
    put(frame + layout_.frame_function, function);
    put(frame + layout_.frame_opline, get(function + layout_.function_ops) + uint64_t{at} * layout_.op_size);
    put(frame + layout_.frame_caller, caller);
    put(frame + layout_.frame_call_info, from_c || caller == 0 ? layout_.call_top : 0);
    put(kBase + layout_.executor_frame, frame);
    put(kBase + layout_.executor_stack_top, frame + layout_.frame_size + uint64_t{2} * kValueSize);
    put(kBase + layout_.executor_active, true);
    return frame;
  }

  uint64_t get(uint64_t address) const { return field(bytes, address - kBase); }

  std::string bytes = std::string(kSize, '\0');
  int calls = 0;
  int change_before_call = 0;
  std::function<void()> change;

 private:
  const Layout& layout_;
  uint64_t next_ = kBase + 8192;
};

}  // namespace hotprobe::php::testing
