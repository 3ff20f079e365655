#include "target/memory_guard.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "base/file.h"
#include "base/text.h"
#include "target/cgroup.h"

namespace hotprobe::target {
namespace {

constexpr int64_t kBytesBetweenLooks = 2 << 20;
constexpr uint64_t kLeastReserve = 8 << 20, kLargestReserve = 64 << 20;
// What a look, and the way out after one that fails, may allocate.
constexpr int64_t kBytesOfLook = 4 << 20;

std::atomic<bool> is_guarding = true, is_eased = false;
thread_local int64_t bytes_until_look = kBytesBetweenLooks;

// Memory that we have and have not touched, which the kernel does not count yet. Stacks stay nearly empty.
uint64_t untouched_bytes() {
  const std::string status = read_file("/proc/self/status", 1 << 16).value_or("");
  const auto number = [&](std::string_view key) {
    std::string_view words = find_field(status, key);
    return parse_number<uint64_t>(take_word(words)).value_or(0);
  };
  const uint64_t stacks_kib = (std::max<uint64_t>(number("Threads:"), 1) - 1) * (8 << 10);
  const uint64_t data_kib = number("VmData:");
  return (data_kib - std::min(data_kib, number("RssAnon:") + number("VmSwap:") + stacks_kib)) << 10;
}

[[gnu::noinline]] void look(size_t bytes) {
  bytes_until_look = INT64_MAX;
  if (!is_guarding) return;
  // Never destroyed, since threads can allocate during the exit.
  static const Cgroup* const kOwn = []() -> const Cgroup* {
    const auto self = Process::open(getpid());
    auto group = self ? std::make_unique<Cgroup>(*self) : nullptr;
    return group && group->memory() ? group.release() : nullptr;
  }();
  if (kOwn == nullptr) return;
  const auto use = kOwn->memory();
  // Others grow meanwhile, and some libraries allocate by themselves.
  const uint64_t reserve =
      use ? std::clamp(use->limit_bytes / 16, kLeastReserve, kLargestReserve) / (is_eased ? 4 : 1) : 0;
  const uint64_t room = use ? use->headroom_bytes() - std::min(use->headroom_bytes(), reserve) : 0;
  const bool fits = !use || (bytes <= room && untouched_bytes() <= room - bytes);
  bytes_until_look = fits ? kBytesBetweenLooks : kBytesOfLook;
  if (fits) return;
  throw MemoryLimitReached(
      fmt::format("out of memory: the container that hotprobe runs in is near its limit of {}, so this "
                  "command has ended to spare the rest. Fix: raise that limit (in the chart, "
                  "agent.resources), or run hotprobe outside the container",
                  format_bytes(use->limit_bytes)));
}

}  // namespace

void guard_allocation(size_t bytes) {
  bytes_until_look -= static_cast<int64_t>(bytes & INT64_MAX);
  if (bytes_until_look < 0) look(bytes);
}

void ease_memory_guard() {
  is_eased = true;
}

void lift_memory_guard() {
  is_guarding = false;
}

}  // namespace hotprobe::target
