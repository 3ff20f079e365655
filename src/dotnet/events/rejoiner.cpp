#include "dotnet/events/rejoiner.h"

namespace hotprobe::dotnet::events {
namespace {

constexpr Rejoiner::FrameKey kNoCaller = UINT32_MAX;
constexpr Rejoiner::FrameKey kSeveralCallers = UINT32_MAX - 1;
constexpr size_t kMostEntries = 1 << 20;
constexpr size_t kLongestRoot = 2000;  // also ends a cycle

uint64_t key_of(uint64_t thread, Rejoiner::FrameKey frame) {
  return thread << 32 | frame;
}

}  // namespace

void Rejoiner::learn(uint64_t thread, std::span<const FrameKey> root_first, bool whole) {
  overflowed_ = overflowed_ || callers_.size() > kMostEntries;
  if (overflowed_) return;
  for (size_t i = whole ? 0 : 1; i < root_first.size(); ++i) {
    const FrameKey caller = i == 0 ? kNoCaller : root_first[i - 1];
    FrameKey& known = callers_.try_emplace(key_of(thread, root_first[i]), caller).first->second;
    if (known != caller) known = kSeveralCallers;
  }
}

bool Rejoiner::rejoin(uint64_t thread, std::vector<FrameKey>& root_first) const {
  if (overflowed_ || root_first.empty()) return false;
  std::vector<FrameKey> missing;
  for (FrameKey frame = root_first.front(); missing.size() < kLongestRoot; missing.push_back(frame)) {
    const auto caller = callers_.find(key_of(thread, frame));
    if (caller == callers_.end() || caller->second == kSeveralCallers) return false;
    frame = caller->second;
    if (frame == kNoCaller) {
      root_first.insert(root_first.begin(), missing.rbegin(), missing.rend());
      return true;
    }
  }
  return false;
}

}  // namespace hotprobe::dotnet::events
