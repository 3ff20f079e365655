#pragma once

#include <mutex>

#include "dotnet/live/driver.h"
#include "dotnet/objects/clr.h"

namespace hotprobe::dotnet::live {

// Reads the runtime's memory, so it needs no diagnostics socket.
class WaitReader : public hotprobe::runtime::WaitReader {
 public:
  Result<std::vector<profile::AwaitedLock>> read_locks(
      const Subject& subject, std::span<const profile::Waiter> waiting) const override;
  Result<profile::Waits> read_awaits(const Subject& subject, bool counts_exactly,
                                     const std::function<bool()>& cancelled) const override;

 private:
  // Learning the types is most of a search in a small heap, so the next search gets them.
  mutable std::mutex searching_;
  mutable std::unique_ptr<objects::Clr> searched_;
};

}  // namespace hotprobe::dotnet::live
