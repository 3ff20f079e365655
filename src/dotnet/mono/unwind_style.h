// What the event MethodExceptionLeave means. Up to .NET 9 it names each method that an exception leaves. On
// .NET 10 it names the method whose catch or finally is about to run, and the methods above that get no
// event.
#pragma once

#include <unordered_map>
#include <vector>

#include "dotnet/mono/provider.h"

namespace hotprobe::dotnet::mono {

enum class UnwindStyle : uint8_t { names_the_left, names_the_handler };

// Tells the two apart by which fits the events, since a stream may not give its version, and since the newer
// style has been seen only on WebAssembly.
class UnwindStyleJudge {
 public:
  // Takes enter, leave, tail_call and exception_leave.
  void add(uint64_t thread, EventId id, uint64_t method);
  // The version decides where the events do not.
  UnwindStyle verdict(int runtime_major) const;

 private:
  struct Thread {
    std::vector<uint64_t> open;  // as the older style has it
    uint64_t unwound = 0;        // the method of the latest exception_leave, until its caller has left
    size_t unwound_depth = 0;
  };

  void add_exception_leave(Thread& thread, uint64_t method);
  void add_leave(Thread& thread, uint64_t method);

  std::unordered_map<uint64_t, Thread> threads_;
  Thread* last_ = nullptr;
  uint64_t last_id_ = 0;
  int64_t lead_of_handler_ = 0;
};

}  // namespace hotprobe::dotnet::mono
