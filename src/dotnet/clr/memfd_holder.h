#pragma once

#include <string>

#include "base/child_process.h"
#include "target/process.h"

namespace hotprobe::dotnet::clr {

// For a target that has no folder to load a library from. A tiny process beside it, with its user and under a
// filter that allows only waiting and exiting, holds the probe as a memfd; the target opens that through
// /proc.
class MemfdHolder {
 public:
  static Result<MemfdHolder> start(const target::Process& process, Deadline deadline);
  // Fails with what is missing, and changes nothing.
  static Result<> check_rights(const target::Process& process);

  MemfdHolder(MemfdHolder&& other) noexcept = default;
  ~MemfdHolder();

  const std::string& library_path() const { return library_path_; }

 private:
  MemfdHolder() = default;
  std::string library_path_;
  Fd lifeline_;  // the holder exits when this closes, however we end
  ChildProcess parent_;
};

// Its size is fixed for good. With `content`, so are its bytes.
Result<Fd> make_sealed_memfd(const std::string& name, size_t size, std::string_view content = {});

}  // namespace hotprobe::dotnet::clr
