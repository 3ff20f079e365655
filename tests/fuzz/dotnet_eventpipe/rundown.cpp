#include <cstdlib>

#include "base/bytes.h"
#include "dotnet/eventpipe/code_event_ids.h"
#include "dotnet/eventpipe/kept_rundown.h"
#include "dotnet/eventpipe/unload_signs.h"

// Each event is a byte for its provider, one for its id, one for its size, and its payload.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  using namespace dotnet::eventpipe;
  KeptRundown kept;
  UnloadSigns signs;
  for (ByteReader input({reinterpret_cast<const char*>(data), size}); !input.at_end();) {
    const dotnet::nettrace::EventType type{
        .provider = std::string(input.read<uint8_t>() % 2 == 0 ? kClrProvider : kClrRundownProvider),
        .id = input.read<uint8_t>()};
    const dotnet::nettrace::Event event{.type = &type, .payload = input.bytes(input.read<uint8_t>())};
    kept.on_event(event);
    signs.on_event(event);
  }
  dotnet::nettrace::BlockWriter writer(size, 1);
  kept.write(writer, /*with_markers=*/true);
  if (kept.has_gaps() || (signs.against_walking_heap() && !signs.against_listing_methods())) std::abort();
  return 0;
}
