// The runtime writes its events on the application's own threads, where their cost cannot be told from its
// work. So it is estimated from their number and the depth of their stacks; src/dotnet/README.md has the
// figures.
#pragma once

#include <unordered_set>

#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::events {

// Of the target's CPU, to start a session and to stop it.
constexpr int64_t kSessionCostNs = 1'000'000;

// Passes a stream on, and adds up what it has cost.
class CostMeter : public nettrace::Handler {
 public:
  // A `runtime_major` of 0 is unknown.
  CostMeter(nettrace::Handler& next, int runtime_major);

  struct Reading {
    int64_t cost_ns = 0;
    size_t threads = 0;  // that wrote events
  };
  // Since the last call.
  Reading take();
  // 0 until the stream has begun.
  uint32_t cpu_count() const { return cpu_count_; }

  void on_start(const nettrace::TraceInfo& info) override;
  void on_event(const nettrace::Event& event) override;
  void on_thread_name(uint32_t process, uint64_t thread, std::string_view name) override {
    next_.on_thread_name(process, thread, name);
  }
  void on_sequence_point(int64_t ticks) override { next_.on_sequence_point(ticks); }
  void on_loss(int64_t ticks, uint64_t count) override;

 private:
  nettrace::Handler& next_;
  int64_t walk_ns_;
  int64_t frame_ns_;
  int64_t latest_ns_;
  int64_t cost_ns_ = 0;
  std::unordered_set<uint64_t> threads_;
  uint32_t cpu_count_ = 0;
};

}  // namespace hotprobe::dotnet::events
