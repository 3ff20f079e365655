#include "dotnet/events/blocking.h"

#include <algorithm>
#include <array>

namespace hotprobe::dotnet::events {

using namespace profile;

bool may_block(const Frame& leaf) {
  constexpr auto kWaits = std::to_array<std::string_view>({"Wait", "Sleep", "Join", "Enter", "Acquire"});
  if (leaf.kind != FrameKind::managed) return leaf.kind != FrameKind::dynamic;
  if (leaf.class_name.starts_with("Interop") || leaf.function == "EventLoop") return true;
  return leaf.class_name.starts_with("System.Threading.") && !leaf.function.contains("Spin") &&
         std::ranges::any_of(kWaits, [&](std::string_view word) { return leaf.function.contains(word); });
}

}  // namespace hotprobe::dotnet::events
