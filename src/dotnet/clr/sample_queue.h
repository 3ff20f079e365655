#pragma once

#include <deque>

#include "dotnet/clr/code_table.h"
#include "dotnet/clr/native_tails.h"
#include "dotnet/clr/thread_roster.h"
#include "dotnet/clr/wall_stacks.h"

namespace hotprobe::dotnet::clr {

// Holds samples back, in order, until the probe has named their code, and then hands them to the builder.
class SampleQueue {
 public:
  using ThreadKey = profile::RecordingBuilder::ThreadKey;
  using Item = std::variant<SampleRecord, wire::WallTick, ThreadRoster::Ending>;

  SampleQueue(const target::Process& process, profile::RecordingBuilder& builder, CodeTable& code);

  void push(Item item, ThreadKey thread, int64_t time_ns);
  // What is older than `give_up_before_ns` goes with the names that there are.
  void advance(int64_t give_up_before_ns);
  bool empty() const { return waiting_.empty(); }

 private:
  struct Waiting {
    Item item;
    ThreadKey thread = 0;
    int64_t time_ns = 0;
    std::optional<unwind::Walk> walk;
    std::optional<bool> waits_for_lock;
  };
  void try_to_name(Waiting& waiting);
  std::optional<unwind::Walk> walk(const SampleRecord& record);
  void deliver(Waiting& waiting);
  void deliver_sample(const wire::Sample& sample, Waiting& waiting);

  profile::RecordingBuilder& builder_;
  CodeTable& code_;
  unwind::StackWalker walker_;
  NativeTails tails_;
  WallStacks wall_;
  std::deque<Waiting> waiting_;
  size_t held_bytes_ = 0;
  int64_t last_cpu_sample_ns_ = 0;
};

}  // namespace hotprobe::dotnet::clr
