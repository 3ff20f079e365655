#pragma once

#include <string>

#include "base/fd.h"
#include "base/result.h"

namespace hotprobe::target {

// The file system as a target sees it. No path, whatever links it crosses, leads out of it.
class RootFs {
 public:
  explicit RootFs(Fd root) : root_(std::move(root)) {}

  // An O_PATH descriptor: opening it has no effect even on a FIFO or a device.
  Result<Fd> locate(const std::string& path) const;
  Result<Fd> locate_folder(const std::string& path) const;

  // Opens for reading, and only a regular file.
  Result<Fd> open_file(const std::string& path) const;
  Result<std::string> read_file(const std::string& path, size_t limit) const;

  // What locate() does where the kernel (before 5.6) or a seccomp filter withholds openat2.
  Result<Fd> locate_by_walking(const std::string& path) const;

 private:
  Fd root_;
};

// Turns an O_PATH descriptor of a regular file into one that can be read.
Result<Fd> reopen_regular_file(const Fd& located);

// A path by which system calls that take no descriptor reach exactly this file.
std::string path_of(const Fd& fd);

}  // namespace hotprobe::target
