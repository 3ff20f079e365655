#include "server/trace_ids.h"

#include <algorithm>

#include "analysis/excerpt.h"
#include "profile/trace_id.h"

namespace hotprobe::server {

std::vector<uint32_t> trace_keys_of(const profile::Recording& recording) {
  std::vector<uint32_t> keys;
  for (const profile::Context& context : recording.contexts) {
    if (context.trace_id.empty()) continue;
    if (const auto number = profile::parse_trace_number(context.trace_id)) keys.push_back(trace_key(*number));
  }
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

bool keep_trace(profile::Recording& recording, uint64_t number) {
  const auto found = std::ranges::find_if(recording.contexts, [&](const profile::Context& context) {
    return !context.trace_id.empty() && profile::parse_trace_number(context.trace_id) == number;
  });
  return analysis::keep_trace(recording,
                              found != recording.contexts.end() ? std::string(found->trace_id) : "-");
}

}  // namespace hotprobe::server
