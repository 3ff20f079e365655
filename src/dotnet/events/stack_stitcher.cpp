#include "dotnet/events/stack_stitcher.h"

namespace hotprobe::dotnet::events {
namespace {

constexpr size_t kMaxEntries = 1 << 20;
constexpr size_t kLongestRoot = 2000;  // also ends a cycle

}  // namespace

void StackStitcher::learn(uint64_t thread, std::span<const profile::FrameRef> root_first, bool whole) {
  overflowed_ = overflowed_ || callers_.size() > kMaxEntries;
  if (overflowed_) return;
  for (size_t i = whole ? 0 : 1; i < root_first.size(); ++i) {
    const profile::FrameRef caller = i == 0 ? nullptr : root_first[i - 1];
    Caller& known = callers_.try_emplace({thread, root_first[i]}, Caller{caller}).first->second;
    if (known.frame != caller) known.is_one_of_several = true;
  }
}

bool StackStitcher::rejoin(uint64_t thread, std::vector<profile::FrameRef>& root_first) const {
  if (overflowed_ || root_first.empty()) return false;
  std::vector<profile::FrameRef> missing;
  for (profile::FrameRef frame = root_first.front(); missing.size() < kLongestRoot;
       missing.push_back(frame)) {
    const auto caller = callers_.find({thread, frame});
    if (caller == callers_.end() || caller->second.is_one_of_several) return false;
    frame = caller->second.frame;
    if (!frame) {
      root_first.insert(root_first.begin(), missing.rbegin(), missing.rend());
      return true;
    }
  }
  return false;
}

}  // namespace hotprobe::dotnet::events
