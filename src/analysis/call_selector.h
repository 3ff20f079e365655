#pragma once

#include "profile/calls.h"

namespace hotprobe::analysis {

// Passes on the calls that are slow enough, up to a number. An enter is held back until its call is known to
// be slow, and a request until one of its calls is passed on.
class CallSelector : public profile::CallSink {
 public:
  struct Options {
    int64_t slower_than_ns = 0;
    uint64_t most_calls = UINT64_MAX;  // a call counts when it ends
  };

  // Both before the first call.
  void set_options(Options options) { options_ = options; }
  void add_sink(profile::CallSink& sink) { sinks_.push_back(&sink); }

  bool done() const { return calls_ >= options_.most_calls; }
  uint64_t calls() const { return calls_; }
  uint64_t too_fast() const { return too_fast_; }
  int64_t longest_too_fast_ns() const { return longest_too_fast_ns_; }
  uint64_t requests() const { return requests_; }
  uint64_t dropped() const { return dropped_; }

  void begin_request(const profile::Lane& lane, const profile::Request& request) override;
  void end_request(const profile::Lane& lane, const profile::Request& request,
                   const profile::RequestEnd& end) override;
  void enter(const profile::Lane& lane, const profile::Call& call, profile::Values arguments) override;
  void leave(const profile::Lane& lane, const profile::Call& call, const profile::CallEnd& end) override;
  void drop(const profile::Lane& lane, int64_t time_ns, uint64_t calls) override;
  void reach(const profile::Lane& lane, int64_t time_ns) override;
  void close(const profile::Lane& lane) override;

 private:
  struct HeldCall {
    profile::Call call;
    size_t arguments_start = 0;  // in State::arguments
    size_t arguments_bytes = 0;
    decltype(profile::Values::render) render = nullptr;
  };
  struct State {
    std::optional<profile::Request> held_request;
    std::vector<HeldCall> held;  // the innermost open calls
    std::string arguments;
  };

  void release_request(const profile::Lane& lane, State& state);
  void release(const profile::Lane& lane, State& state, size_t count);

  Options options_;
  std::vector<profile::CallSink*> sinks_;
  profile::PerLane<State> states_;
  uint64_t calls_ = 0;
  uint64_t too_fast_ = 0;
  int64_t longest_too_fast_ns_ = 0;
  uint64_t requests_ = 0;
  uint64_t dropped_ = 0;
};

}  // namespace hotprobe::analysis
