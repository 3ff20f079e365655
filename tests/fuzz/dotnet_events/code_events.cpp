#include "dotnet/events/code_events.h"

#include <cstdlib>

#include "base/bytes.h"

using namespace hotprobe;
using namespace hotprobe::dotnet;

// The input is a series of {provider, event id, time, size, payload}, and of lookups.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ByteReader reader({reinterpret_cast<const char*>(data), size});
  CodeMap table(4096);
  events::CodeEvents code_events(table);
  while (!reader.at_end()) {
    const auto choice = reader.read<uint8_t>();
    const nettrace::EventType type{
        .provider = std::string(choice % 2 == 0 ? events::kRuntimeProvider : events::kRundownProvider),
        .id = reader.read<uint8_t>()};
    const auto time_ns = reader.read<uint8_t>();
    code_events.add({.type = &type, .payload = reader.bytes(reader.read<uint8_t>())}, time_ns);
    if (choice > 200) table.forget_before(time_ns);
    const auto address = reader.read<uint64_t>();
    if (const Code* code = table.find(address, time_ns)) {
      if (code->start > address || code->frame().function.empty()) std::abort();
      code->il_offset_at(address);
    }
  }
  return 0;
}
