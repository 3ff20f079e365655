#include "dotnet/heap/dump_reader.h"
#include "heap/totals.h"

using hotprobe::ByteReader;
using namespace hotprobe::dotnet;

// Each event is a byte for its id, provider and thread, a byte for its length, and its payload.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ByteReader input({reinterpret_cast<const char*>(data), size});
  heap::DumpReader reader({0, 1});
  reader.on_start({.pointer_size = size % 2 ? 4U : 8U});
  for (int64_t ticks = 0; !input.at_end(); ++ticks) {
    const auto head = input.read<uint8_t>();
    const nettrace::EventType type{
        .provider = std::string(head & 0x80 ? heap::kMonoProvider : heap::kRuntimeProvider),
        .id = head & 0x3FU};
    reader.on_event({.type = &type,
                     .ticks = ticks,
                     .capturing_thread = head & 0x40U,
                     .payload = input.bytes(input.read<uint8_t>())});
  }
  for (const heap::DumpInfo& dump : reader.list())
    if (const auto graph = reader.take(dump.number)) hotprobe::heap::total_by_type(*graph);
  return 0;
}
