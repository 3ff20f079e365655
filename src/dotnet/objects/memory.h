// The memory of a process that keeps running. Any address may be wrong, and any byte may have changed.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/fd.h"

namespace hotprobe::dotnet::objects {

class Memory {
 public:
  virtual ~Memory() = default;
  // Returns how many bytes it got before the first bad address.
  virtual size_t read(uint64_t address, std::span<char> out) const = 0;

  // What cannot be read is zero.
  template <typename T = uint64_t>
  T value(uint64_t address) const {
    T result{};
    return read(address, {reinterpret_cast<char*>(&result), sizeof result}) == sizeof result ? result : T{};
  }
  std::string bytes(uint64_t address, size_t most) const;
  std::string c_string(uint64_t address, size_t most) const;
};

// Through a descriptor of /proc/PID/mem.
class ProcessMemory final : public Memory {
 public:
  explicit ProcessMemory(Fd file) : file_(std::move(file)) {}
  size_t read(uint64_t address, std::span<char> out) const override;

 private:
  Fd file_;
};

// Whether a process could have a word there.
bool may_be_pointer(uint64_t word);

}  // namespace hotprobe::dotnet::objects
