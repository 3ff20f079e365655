#include "support/mono_events.h"

#include <cstdlib>

#include "dotnet/events/file_import.h"
#include "dotnet/mono/decode.h"
#include "dotnet/mono/extensions.h"
#include "support/calls.h"

using namespace hotprobe;
using namespace hotprobe::dotnet;

namespace {

// The input is a series of {provider and version, id, thread and loss, time, frame, size, payload}.
std::vector<testing::MonoEvent> read_events(ByteReader reader) {
  constexpr std::array kProviders{mono::kProfilerProvider,  mono::kProfilerProvider,
                                  mono::kProfilerProvider,  events::kRuntimeProvider,
                                  events::kRundownProvider, events::kSamplerProvider};
  std::vector<testing::MonoEvent> events;
  while (!reader.at_end()) {
    const auto [choice, id, thread, time, frame, size] = reader.read<std::array<uint8_t, 6>>();
    events.push_back({.type = {.provider = std::string(kProviders[choice % kProviders.size()]),
                               .id = id,
                               .version = choice / 128U,
                               .serial = events.size() + 1},
                      .payload = std::string(reader.bytes(size)),
                      .thread = thread % 4U,
                      .stack = {frame % 16U, frame / 16U},
                      .time_ns = time,
                      .lost_before = thread / 250U});
  }
  return events;
}

void import_all(const std::vector<testing::MonoEvent>& events) {
  const auto owned = mono::make_extensions();
  std::vector<events::Extension*> extensions;
  extensions.reserve(owned.size());
  for (const auto& extension : owned) extensions.push_back(extension.get());
  const auto replay = [&](nettrace::Handler& handler) -> Result<std::string> {
    handler.on_start({.ticks_per_second = 1000});
    for (const testing::MonoEvent& event : events) {
      if (event.lost_before > 0) handler.on_loss(event.time_ns, event.lost_before);
      handler.on_event(event.view());
    }
    return "";
  };
  std::ignore = events::import_trace(replay, extensions, [](profile::Recording&&) { return Result<>(); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto events = read_events(ByteReader({reinterpret_cast<const char*>(data), size}));
  for (const testing::MonoEvent& event : events) mono::decode_event(event.view(), size % 2 == 0 ? 4 : 8);
  profile::CallNames names;
  testing::CallLog log;
  mono::CallTracer tracer({.runtime_major = size % 4 < 2 ? 8 : 10}, names, log);
  testing::play(events, tracer);
  if (!log.sound) std::abort();
  import_all(events);
  return 0;
}
