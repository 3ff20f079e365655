#include "dotnet/eventpipe/stream_stats.h"

#include "base/text.h"

namespace hotprobe::dotnet::eventpipe {
namespace {

constexpr size_t kMaxCountedProviders = 4096;

}  // namespace

void StreamStats::add(std::string_view bytes) {
  bytes_ += bytes.size();
  if (status_) status_ = reader_.push(bytes);
}

void StreamStats::on_start(const nettrace::TraceInfo& info) {
  last_ticks_ = info.start_ticks;
  if (observer_ != nullptr) observer_->on_start(info);
}

void StreamStats::on_event(const nettrace::Event& event) {
  if (observer_ != nullptr) observer_->on_event(event);
  ++events_;
  last_ticks_ = std::max(last_ticks_, event.ticks);
  if (const auto known = by_provider_.find(event.type->provider); known != by_provider_.end()) {
    ++known->second;
  } else if (by_provider_.size() < kMaxCountedProviders) {
    by_provider_.emplace(event.type->provider, 1);
  }
}

uint64_t StreamStats::events_of(std::string_view provider) const {
  const std::string wanted = to_lower(provider);
  uint64_t sum = 0;
  for (const auto& [name, count] : by_provider_) sum += to_lower(name) == wanted ? count : 0;
  return sum;
}

bool StreamStats::has_rundown() const {
  return by_provider_.contains("Microsoft-Windows-DotNETRuntimeRundown");
}

}  // namespace hotprobe::dotnet::eventpipe
