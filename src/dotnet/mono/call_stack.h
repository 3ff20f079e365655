// The open calls of one thread. Whatever its events are, the sink gets calls that nest.
#pragma once

#include "profile/calls.h"

namespace hotprobe::dotnet::mono {

// Where a stream does not add up.
struct CallGaps {
  uint64_t without_start = 0;  // calls that began before the session, or whose start was lost
  uint64_t without_end = 0;    // calls that were ended because one further out did
};

class CallStack {
 public:
  // The sink and the gaps must outlive it.
  CallStack(profile::Lane lane, uint32_t max_depth, profile::CallSink& sink, CallGaps& gaps)
      : lane_(std::move(lane)), max_depth_(max_depth), sink_(sink), gaps_(gaps) {}

  const profile::Lane& lane() const { return lane_; }
  bool has_open_calls() const { return depth_ > 0; }

  // A null callee is followed but not shown; its time is its caller's own.
  void enter(uint64_t method, const profile::Callee* callee, int64_t time_ns);
  void leave(uint64_t method, profile::Outcome outcome, int64_t time_ns);
  // The runtime itself calls a method. No call that begins inside outlasts that.
  void begin_invoke(uint64_t method, int64_t time_ns);
  void end_invoke(uint64_t method, int64_t time_ns);

  // `methods` are those of the whole stack, leaf first. An empty description keeps the last.
  void start_throw(std::vector<uint64_t> methods, std::string description, int64_t time_ns);

  // The rest is for UnwindStyle::names_the_handler.
  // A handler of this traced method starts.
  void resume_in(uint64_t method, int64_t time_ns);
  // A handler starts in any method, traced or not.
  void run_clause(uint64_t method, uint32_t index, int64_t time_ns);
  void run_filter() { awaits_handler_ = false; }
  // Before the next call or return: no traced method has handled the exception, so those at the top are gone.
  void settle_throw() {
    if (awaits_handler_ && open_.size() <= throw_height_) unwind_traced_top();
  }

  // Ends every open call as unfinished, at the thread's last event or `time_ns`, whichever is later.
  void abandon(int64_t time_ns);

 private:
  struct Open {
    uint64_t method = 0;
    const profile::Callee* callee = nullptr;
    int64_t start_ns = 0;
    int64_t callees_ns = 0;
    uint64_t throws_before = 0;
    bool is_invoke = false;
  };

  // The number of entries up to and including the innermost match; 0 if there is none.
  size_t height_of(uint64_t method, bool is_invoke) const;
  void push(const Open& open);
  void pop(profile::Outcome outcome);
  void pop_unended(size_t height);
  bool pop_if_innermost(uint64_t method);
  void unwind_traced_top();
  void advance(int64_t time_ns) { time_ns_ = std::max(time_ns_, time_ns); }

  profile::Lane lane_;
  uint32_t max_depth_;
  profile::CallSink& sink_;
  CallGaps& gaps_;
  std::vector<Open> open_;
  uint32_t depth_ = 0;  // of the calls that are shown
  int64_t time_ns_ = 0;

  uint64_t throws_ = 0;
  std::string exception_;
  std::vector<uint64_t> thrown_through_;  // what the exception has not left yet, root first
  std::optional<uint32_t> last_clause_;   // that ran in the last of those
  bool awaits_handler_ = false;
  size_t throw_height_ = 0;  // above it, the runtime calls methods to describe the exception
};

}  // namespace hotprobe::dotnet::mono
