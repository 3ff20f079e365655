#include "dotnet/events/rethrows.h"

#include <algorithm>

#include "base/clock.h"
#include "dotnet/nettrace/metadata.h"

namespace hotprobe::dotnet::events {
namespace {

// A task that has failed may be awaited much later, as after Task.WhenAll.
constexpr int64_t kLongestUnawaitedNs = 60 * kSecond;
constexpr int64_t kLongestBetweenAwaitsNs = kSecond;
constexpr size_t kLongestPath = 256;
constexpr size_t kMaxThrows = 1 << 18;

}  // namespace

Throw Throw::read(std::string_view payload, uint32_t pointer_size) {
  constexpr uint16_t kRethrownFlag = 0x4;
  ByteReader reader(payload);
  std::string text = nettrace::read_text(reader);
  text.append("\n") += nettrace::read_text(reader);
  reader.skip(pointer_size + sizeof(uint32_t));  // the instruction and the HRESULT
  return {std::hash<std::string>()(text) | 1, (reader.read<uint16_t>() & kRethrownFlag) != 0};
}

void Rethrows::note_first_throw(uint64_t likeness, int64_t time_ns) {
  int64_t& latest_ns = thrown_ns_[likeness];
  latest_ns = std::max(latest_ns, time_ns);
}

bool Rethrows::is_repeat(uint64_t likeness, uint64_t thread, const profile::FrameRef& site, int64_t time_ns) {
  if (const auto thrown = thrown_ns_.find(likeness);
      thrown != thrown_ns_.end() && time_ns - thrown->second < kLongestUnawaitedNs)
    return true;
  Path& path = paths_[thread];
  const bool goes_on = path.likeness == likeness && time_ns - path.last_ns < kLongestBetweenAwaitsNs &&
                       path.sites.size() < kLongestPath && std::ranges::count(path.sites, site) == 0;
  if (!goes_on) path = {.likeness = likeness};
  path.last_ns = time_ns;
  path.sites.push_back(site);
  return goes_on;
}

void Rethrows::forget_old(int64_t now_ns) {
  // Messages that hold an id are all different.
  const int64_t kept_ns = thrown_ns_.size() > kMaxThrows ? kLongestBetweenAwaitsNs : kLongestUnawaitedNs;
  std::erase_if(thrown_ns_, [&](const auto& entry) { return now_ns - entry.second >= kept_ns; });
  std::erase_if(paths_,
                [&](const auto& entry) { return now_ns - entry.second.last_ns >= kLongestBetweenAwaitsNs; });
}

}  // namespace hotprobe::dotnet::events
