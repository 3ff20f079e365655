#include "dotnet/events/cost_meter.h"

#include <algorithm>
#include <utility>

#include "dotnet/events/code_events.h"
#include "dotnet/events/wanted.h"

namespace hotprobe::dotnet::events {
namespace {

constexpr int64_t kEventNs = 1500;
// Managed code builds its fields, by reflection for DiagnosticSource, and tracks its activity.
constexpr int64_t kManagedEventNs = 9000;
constexpr int kFirstWithFasterWalks = 9;
constexpr size_t kMaxMeteredThreads = 1024;
constexpr uint64_t kMaxLost = 1 << 24;

}  // namespace

CostMeter::CostMeter(nettrace::Handler& next, int runtime_major)
    : next_(next),
      walk_ns_(runtime_major >= kFirstWithFasterWalks ? 2000 : 2700),
      frame_ns_(runtime_major >= kFirstWithFasterWalks ? 100 : 150),
      latest_ns_(kEventNs) {}

CostMeter::Reading CostMeter::take() {
  const Reading reading{std::exchange(cost_ns_, 0), threads_.size()};
  threads_.clear();
  return reading;
}

void CostMeter::on_start(const nettrace::TraceInfo& info) {
  cpu_count_ = info.cpu_count;
  next_.on_start(info);
}

void CostMeter::on_event(const nettrace::Event& event) {
  // The sampler's events are written during its pauses, which are measured.
  if (event.type->provider != kSamplerProvider) {
    const auto frames = static_cast<int64_t>(event.stack.size());
    latest_ns_ = (event.type->name.empty() ? kEventNs : kManagedEventNs) +
                 (frames > 0 ? walk_ns_ + frames * frame_ns_ : 0);
    cost_ns_ += latest_ns_;
    if (event.type->provider == kRuntimeProvider && threads_.size() < kMaxMeteredThreads)
      threads_.insert(event.capturing_thread);
  }
  next_.on_event(event);
}

// The stack is walked before the runtime finds its buffer full.
void CostMeter::on_loss(int64_t ticks, uint64_t count) {
  cost_ns_ += latest_ns_ * static_cast<int64_t>(std::min(count, kMaxLost));
  next_.on_loss(ticks, count);
}

}  // namespace hotprobe::dotnet::events
