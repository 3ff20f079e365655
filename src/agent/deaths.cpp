#include "agent/deaths.h"

#include <algorithm>

namespace hotprobe::agent {
namespace {

constexpr size_t kMaxRemembered = 1000;

// What stays the same when it is restarted. In a pod the container's id does not.
std::string key_of(const Found& found) {
  const bool has_name = !found.pod_uid.empty() || !found.container_name.empty();
  return fmt::format("{}/{}/{}/{}", found.pod_uid, has_name ? found.container_name : found.container_id,
                     found.uid, std::hash<std::string>()(found.command));
}

}  // namespace

void Deaths::note(const Found& found, int64_t started_ns, int64_t now_ns) {
  // Reading kills nothing, and scripts end all the time: such a death counts only if the container goes too.
  if (found.is_only_read && found.ns_pid != 1) return;
  std::erase_if(times_, [&](const auto& entry) {
    return now_ns - entry.second.back() > (entry.second.size() >= kTolerated ? kPauseNs : kWithinNs);
  });
  if (times_.size() >= kMaxRemembered) {
    times_.erase(std::ranges::min_element(
        times_, {}, [](const auto& entry) { return std::pair(entry.second.size(), entry.second.back()); }));
  }
  std::vector<int64_t>& times = times_[key_of(found)];
  // Copies that ran side by side and were stopped together are no series of restarts.
  if (!times.empty() && started_ns < times.back() - kSecond) return;
  std::erase_if(times, [&](int64_t time_ns) { return now_ns - time_ns > kWithinNs; });
  times.push_back(now_ns);
}

std::optional<int64_t> Deaths::paused_until(const Found& found, int64_t now_ns) const {
  const auto entry = times_.find(key_of(found));
  if (entry == times_.end() || entry->second.size() < kTolerated) return std::nullopt;
  const int64_t until_ns = entry->second.back() + kPauseNs;
  return now_ns < until_ns ? std::optional(until_ns) : std::nullopt;
}

}  // namespace hotprobe::agent
