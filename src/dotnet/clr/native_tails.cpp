#include "dotnet/clr/native_tails.h"

#include <algorithm>

#include "dotnet/clr/managed_code.h"
#include "profile/shared_names.h"

namespace hotprobe::dotnet::clr {
namespace {

constexpr size_t kMaxCalls = 2048;
constexpr size_t kMaxTailsOfCall = 8;

}  // namespace

NativeTails::NativeTails(profile::RecordingBuilder& builder)
    : native_code_(builder.marker_frame(profile::kNativeCodeName)) {}

NativeTails::Frames::const_iterator NativeTails::start_of_tail(const Frames& frames) {
  const auto is_method = [](const profile::FrameRef& key) { return is_managed(*key); };
  return std::find_if(frames.rbegin(), frames.rend(), is_method).base();
}

void NativeTails::remember(uint64_t call, const Frames& whole_stack) {
  const auto start = start_of_tail(whole_stack);
  // A stack that broke off in native code has no place under a managed caller.
  if (start != whole_stack.end() && (*start)->is_truncation_marker()) return;
  if (tails_.size() >= kMaxCalls && !tails_.contains(call)) tails_.erase(tails_.begin());
  std::deque<Frames>& tails = tails_[call];
  if (tails.size() == kMaxTailsOfCall) tails.pop_front();
  tails.emplace_back(start, whole_stack.end());
}

NativeTails::Frames NativeTails::complete(uint64_t call, Frames managed_part) {
  const auto start = start_of_tail(managed_part);
  const auto known = tails_.find(call);
  if (known == tails_.end()) {
    if (start != managed_part.begin()) managed_part.erase(start, managed_part.end());
    managed_part.push_back(native_code_);
    return managed_part;
  }
  std::deque<Frames>& tails = known->second;
  managed_part.erase(start, managed_part.end());
  managed_part.insert(managed_part.end(), tails.front().begin(), tails.front().end());
  if (tails.size() > 1) tails.pop_front();
  return managed_part;
}

}  // namespace hotprobe::dotnet::clr
