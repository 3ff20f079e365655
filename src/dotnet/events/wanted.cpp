#include "dotnet/events/wanted.h"

#include <algorithm>

#include "dotnet/events/code_events.h"

namespace hotprobe::dotnet::events {

Subscription subscription_for(const Wanted& wanted, int runtime_major, bool with_code) {
  constexpr uint32_t kError = 2;
  constexpr uint32_t kInformational = 4;
  constexpr uint64_t kGc = 0x1;
  constexpr uint64_t kContention = 0x4000;
  constexpr uint64_t kException = 0x8000;
  constexpr uint64_t kTypeDiagnostic = 0x8000000000;
  constexpr uint64_t kAllocationSampling = 0x80000000000;
  constexpr int kFirstWithAllocationSampling = 10;

  Subscription subscription{.level = kError};
  const auto add = [&](bool needed, uint64_t keywords, uint32_t level) {
    if (needed) subscription = {subscription.keywords | keywords, std::max(subscription.level, level)};
  };
  // A runtime that has the sampling keyword sends no allocation ticks beside it.
  add(wanted.alloc, kAllocationSampling, kInformational);
  add(wanted.alloc && runtime_major < kFirstWithAllocationSampling, kGc, kVerboseLevel);
  add(wanted.lock, kContention, kInformational);
  // At a higher level, each catch and finally has two more events.
  add(wanted.exception || wanted.throws, kException, kError);
  add(wanted.gc, kGc, kInformational);
  add(wanted.jit, kJitKeyword, kVerboseLevel);
  add(wanted.loads, kLoaderKeyword | kTypeDiagnostic, kInformational);
  add(with_code, kLoaderKeyword | kJitKeyword | kReadyToRunKeyword, kVerboseLevel);
  return subscription;
}

}  // namespace hotprobe::dotnet::events
