#pragma once

#include <functional>
#include <memory>

#include "base/fd.h"

namespace hotprobe::perf {

// The buffer of one perf event, to which other events of the same CPU can write too.
class Ring {
 public:
  // `bytes` is a power of two. Fails with EPERM where that much may not be locked.
  static Result<Ring> map(Fd event, size_t bytes);

  int fd() const { return event_.get(); }
  size_t bytes() const { return bytes_; }

  // Visits the records that are there now, and gives their room back to the kernel.
  void drain(const std::function<void(std::string_view record)>& visit);

 private:
  struct Unmap {
    size_t size;
    void operator()(char* start) const;
  };
  Ring(Fd event, std::unique_ptr<char, Unmap> mapping, size_t bytes)
      : event_(std::move(event)), mapping_(std::move(mapping)), bytes_(bytes) {}

  Fd event_;
  std::unique_ptr<char, Unmap> mapping_;
  size_t bytes_;
};

}  // namespace hotprobe::perf
