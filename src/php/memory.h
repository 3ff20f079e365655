// The memory of a process that keeps running while we read it.
#pragma once

#include <sys/types.h>

#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotprobe::php {

struct Range {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t end() const { return address + size; }
};

class Memory {
 public:
  virtual ~Memory() = default;
  // Copies the ranges one after another, and returns how many bytes it got before the first bad address.
  virtual size_t copy(std::span<const Range> ranges, char* out) = 0;
};

class ProcessMemory final : public Memory {
 public:
  explicit ProcessMemory(pid_t pid) : pid_(pid) {}
  size_t copy(std::span<const Range> ranges, char* out) override;
  // The errno of the last copy, or 0.
  int error_number() const { return error_number_; }

 private:
  pid_t pid_;
  int error_number_ = 0;
};

// The caller has checked that `bytes` reaches that far.
template <typename T = uint64_t>
T field(std::string_view bytes, size_t offset) {
  T value{};
  std::memcpy(&value, &bytes[offset + sizeof(T) - 1] + 1 - sizeof(T), sizeof(T));
  return value;
}

// What has been copied for one look at a process. Code follows pointers as if each read were free; it is, for
// whatever was fetched ahead, and all of that takes one system call.
class Snapshot {
 public:
  // Forgets everything. The views that were handed out end here.
  void begin(Memory& memory);

  // Ranges that lie close together are read as one. A bad one is left out.
  void fetch(std::span<const Range> ranges);
  bool has(Range range) const { return !find(range).empty(); }
  // What was copied together with that range, from its start on.
  std::string_view rest_from(Range range) const;
  // How often it has gone to the process, in all looks so far.
  uint64_t reads() const { return reads_; }

  // Exactly `size` bytes, or none.
  std::string_view bytes(uint64_t address, uint64_t size);
  std::optional<uint64_t> word(uint64_t address);
  // The first `limit` bytes of a zend_string; nothing if that is not what is there.
  std::optional<std::string_view> string(uint64_t address, size_t limit);
  std::string_view c_string(uint64_t address, size_t limit);

  // While it is set, every range that is used is added to the list.
  void log_to(std::vector<Range>* log) { log_ = log; }

 private:
  struct Piece {
    uint64_t address;
    std::string_view bytes;
  };
  std::string_view find(Range range) const;
  std::string_view up_to(uint64_t address, uint64_t size);

  Memory* memory_ = nullptr;
  std::vector<Piece> pieces_;
  std::vector<std::vector<char>> buffers_;  // kept from look to look
  size_t buffers_used_ = 0;
  uint64_t reads_ = 0;
  std::vector<Range> merged_;
  std::vector<Range>* log_ = nullptr;
};

}  // namespace hotprobe::php
