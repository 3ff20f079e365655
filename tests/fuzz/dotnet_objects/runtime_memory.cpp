#include <unistd.h>

#include "dotnet/objects/code_finder.h"
#include "dotnet/objects/debug_info.h"
#include "dotnet/objects/locks.h"
#include "support/made_up_memory.h"

// The input is tried as a descriptor, as a map of IL, and as all the memory of a process.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  using namespace dotnet::objects;
  static const target::Process kSelf = target::Process::open(getpid()).value();
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::ignore = Layout::from(10, Descriptor::parse(input).offsets);
  for (const int major : {8, 10, 11}) decode_il_map(input, major, 1 << 16);

  Clr clr = testing::made_up_runtime(input);
  std::ignore = clr.check();
  clr.threads();
  Locks(clr).find_awaited(0x7000'0000'0000, input, 1);
  CodeFinder code(clr, kSelf);
  for (uint64_t address = testing::MadeUpMemory::kStart;
       address < testing::MadeUpMemory::kStart + std::min<size_t>(size, 256); address += 8) {
    clr.object_at(address)["_target"].text();
    code.method_at(address);
  }
  return 0;
}
