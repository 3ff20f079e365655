#pragma once

#include <memory>

#include "dotnet/runtime/detect.h"
#include "target/journal.h"

namespace hotprobe::dotnet::clr {

struct Attachment {
  std::unique_ptr<target::Journal> journal;
  Fd connection;  // closing it makes the probe leave
  bool files_removed = true;
};

// Loads the probe and waits for its call. The staged files are gone again when this returns, however it went.
// After ETIMEDOUT, EBUSY, ESRCH or EACCES no other engine would do better.
Result<Attachment> attach(const target::Process& process, const runtime::Runtime& runtime,
                          std::span<const target::Mapping> maps);

}  // namespace hotprobe::dotnet::clr
