// Events as MonoVM writes them, and a way to play them to a tracer.
#pragma once

#include "base/bytes.h"
#include "base/text.h"
#include "dotnet/events/code_events.h"
#include "dotnet/mono/call_tracer.h"

namespace hotprobe::testing {

// Numbers keep the size of their type, and text becomes UTF-16 with a final zero.
template <typename... Parts>
std::string mono_payload(const Parts&... parts) {
  std::string payload;
  const auto append = [&]<typename Part>(const Part& part) {
    if constexpr (std::is_convertible_v<Part, std::string_view>) {
      for (const char16_t unit : utf16_from_utf8(part)) append_raw(payload, unit);
      append_raw(payload, char16_t{0});
    } else {
      append_raw(payload, part);
    }
  };
  (append(parts), ...);
  return payload;
}

struct MonoEvent {
  dotnet::nettrace::EventType type;
  std::string payload;
  uint64_t thread = 1;
  std::vector<uint64_t> stack;
  int64_t time_ns = 0;
  uint64_t lost_before = 0;

  dotnet::nettrace::Event view() const {
    return {.type = &type,
            .ticks = time_ns,
            .thread = thread,
            .capturing_thread = thread,
            .stack = stack,
            .payload = payload};
  }
};

inline void play(const std::vector<MonoEvent>& events, dotnet::mono::CallTracer& tracer) {
  for (const MonoEvent& event : events) tracer.survey(event.view());
  tracer.on_start({});
  for (const MonoEvent& event : events) {
    if (event.lost_before > 0) tracer.on_loss(event.time_ns, event.lost_before);
    tracer.on_event(event.view(), event.time_ns);
  }
  tracer.finish();
}

}  // namespace hotprobe::testing
