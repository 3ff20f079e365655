#pragma once

#include "dotnet/live/driver.h"

namespace hotprobe::dotnet::live {

// Tells the GC heap from the rest, and samples page faults for the stacks under which either grows. Nothing
// is loaded into the process, and it is asked nothing.
class MemoryReader : public hotprobe::runtime::MemoryReader {
 public:
  Result<HeapTest> open_heap_test(const Subject& subject) const override;
  Result<std::unique_ptr<hotprobe::runtime::EventSource>> open_growth(const Context& context) const override;
};

}  // namespace hotprobe::dotnet::live
