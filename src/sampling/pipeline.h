// The way from an engine to the builder. Samples wait here, in order, until their code has names.
#pragma once

#include <deque>
#include <memory>
#include <variant>

#include "sampling/thread_watch.h"
#include "sampling/wall_stacks.h"

namespace hotprobe::sampling {

class Pipeline;

enum class Urgency : uint8_t {
  can_wait,
  overdue,  // no more names are expected for it
  no_room,  // names may still come, but too many samples wait
};

// What an engine has copied from a thread.
class RawSample {
 public:
  RawSample(ThreadKey of, int64_t taken_ns, size_t copied_bytes)
      : thread(of), time_ns(taken_ns), bytes(copied_bytes) {}
  virtual ~RawSample() = default;

  // Whether it can be delivered, which it must be unless it can wait.
  virtual bool try_to_name(Urgency urgency) = 0;
  // Hands its named stacks to add_cpu() and wall().
  virtual void deliver(Pipeline& pipeline) = 0;

  const ThreadKey thread;
  const int64_t time_ns;
  const size_t bytes;
  uint64_t first_round = 0;  // set by the pipeline
};

class Pipeline {
 public:
  static constexpr size_t kMaxWaitingBytes = 24 << 20;

  Pipeline(ThreadWatch threads, WallStacks wall, profile::RecordingBuilder& builder)
      : builder_(builder), threads_(std::move(threads)), wall_(std::move(wall)) {}

  ThreadWatch& threads() { return threads_; }

  void push(std::unique_ptr<RawSample> sample);
  // One look at all threads is complete. `missed_threads` moved while their stacks were copied.
  void push_wall_look(int64_t time_ns, uint64_t missed_threads);
  // Delivers what has its names, and what is older than `overdue_before_ns` and has asked for them in
  // `least_rounds` earlier calls.
  void advance(int64_t overdue_before_ns, uint64_t least_rounds = 0);
  // After advance(): the time of the first sample that waits.
  std::optional<int64_t> waiting_since_ns() const;

  void add_cpu(const RawSample& sample, int64_t weight_ns, const Frames& root_first,
               const profile::Tags& tags = {});
  WallStacks& wall() { return wall_; }

 private:
  struct WallLook {};
  using Item = std::variant<std::unique_ptr<RawSample>, WallLook, ThreadWatch::Ending>;

  void push_endings();
  bool try_to_deliver(RawSample& sample, bool is_overdue);

  profile::RecordingBuilder& builder_;
  ThreadWatch threads_;
  WallStacks wall_;
  std::deque<Item> waiting_;
  size_t waiting_bytes_ = 0;
  uint64_t round_ = 0;
  int64_t last_cpu_sample_ns_ = 0;
};

}  // namespace hotprobe::sampling
