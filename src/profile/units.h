// What the weights of a Recording measure.
#pragma once

#include "profile/recording.h"

namespace hotprobe::profile {

enum class Unit : uint8_t { nanoseconds, bytes, count };

// Ends the engine's name of an imported profile whose numbers came without a unit, such as folded stacks.
constexpr std::string_view kPlainCountsSuffix = " (counts)";

inline Unit unit_of(const Recording& recording, Event event) {
  if (event == Event::exception || recording.engine.ends_with(kPlainCountsSuffix)) return Unit::count;
  return event == Event::alloc ? Unit::bytes : Unit::nanoseconds;
}

inline std::string_view to_string(Unit unit) {
  return unit == Unit::nanoseconds ? "nanoseconds" : unit == Unit::bytes ? "bytes" : "count";
}

}  // namespace hotprobe::profile
