#pragma once

#include <functional>

#include "analysis/frame_rules.h"
#include "profile/calls.h"

namespace hotprobe::analysis {

// Infers calls from wall samples: a call lasts while its frame stays on the stack, called from the same line.
// So short calls are missed, and repeated calls from one line with no sample between them look like one.
// A thread that only waits for work makes no calls.
class SampledCalls {
 public:
  struct Options {
    std::function<bool(const profile::Frame&)> selects_call;
    std::function<bool(std::string_view path)> selects_url;
    std::string_view unreadable_marker;  // the leaf of a sample that tells nothing
    uint32_t max_depth = UINT32_MAX;
  };

  SampledCalls(FrameRules rules, Options options, profile::CallNames& names, profile::CallSink& sink)
      : rules_(rules), options_(std::move(options)), names_(names), sink_(sink) {}

  // The chunks of one capture, in order.
  void add(const profile::Recording& chunk);
  void finish();

 private:
  struct OpenCall {
    profile::Call call;
    bool selected = false;
    int64_t self_ns = 0;
  };
  struct State {
    profile::Lane lane;
    std::optional<profile::Request> request;
    std::string request_id;
    std::vector<OpenCall> stack;
    int64_t seen_until_ns = 0;
  };
  struct KnownFrame {
    const profile::Callee* callee = nullptr;
    std::string_view file;
    bool selected = false;
  };

  State& state_of(const profile::Recording& chunk, const profile::Thread& thread);
  void add_sample(const profile::Recording& chunk, const profile::Sample& sample, bool idle,
                  std::vector<KnownFrame>& known);
  void pop_down_to(State& state, size_t size, profile::Outcome outcome);
  void end_everything(State& state, bool finished);

  FrameRules rules_;
  Options options_;
  profile::CallNames& names_;
  profile::CallSink& sink_;
  std::map<uint64_t, State> states_;  // by the id of the thread
};

}  // namespace hotprobe::analysis
