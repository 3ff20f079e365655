#pragma once

#include "profile/calls.h"

namespace hotprobe::analysis {

// Keeps calls as a Recording: a span for each call and request, with its values, and wall samples that cover
// exactly the time in each stack, so that every view of samples works on it too.
class CallRecorder : public profile::CallSink {
 public:
  CallRecorder(std::string engine, int64_t start_ns, size_t most_calls);

  // Later calls are counted as lost.
  static constexpr size_t kMostValueBytes = size_t{128} << 20;
  bool full() const { return calls_ >= most_calls_ || value_bytes_ >= kMostValueBytes; }
  profile::Recording finish(int64_t end_ns);

  void begin_request(const profile::Lane& lane, const profile::Request& request) override;
  void end_request(const profile::Lane& lane, const profile::Request& request,
                   const profile::RequestEnd& end) override;
  void enter(const profile::Lane& lane, const profile::Call& call, profile::Values arguments) override;
  void leave(const profile::Lane& lane, const profile::Call& call, const profile::CallEnd& end) override;
  void drop(const profile::Lane& lane, int64_t time_ns, uint64_t calls) override;

 private:
  struct OpenSpan {
    size_t index = 0;
    profile::Labels attributes;
    profile::StackId stack = profile::kEmptyStack;
  };
  struct State {
    profile::ThreadIndex thread = profile::kNoThread;
    std::vector<OpenSpan> open;  // the request, if there is one, and the calls
    size_t unsaved_open = 0;     // further calls, which began after we were full
    bool in_request = false;
    profile::LabelSetId request_labels = profile::kNoLabels;
    int64_t covered_ns = 0;
  };

  State& state_of(const profile::Lane& lane, int64_t time_ns);
  void cover(State& state, int64_t time_ns);
  void open_span(State& state, std::string name, profile::Labels attributes, profile::StackId stack);
  void close_span(State& state);
  void add_loss(std::string_view reason, int64_t time_ns, uint64_t count);
  profile::LabelSetId intern(profile::Labels labels);

  profile::Recording recording_;
  size_t most_calls_;
  size_t calls_ = 0;
  size_t value_bytes_ = 0;
  profile::PerLane<State> states_;
  profile::FrameIndex frame_index_;
  profile::StackIndex stack_index_;
  std::unordered_map<uint32_t, profile::FrameId> frame_of_callee_;
  std::map<profile::Labels, profile::LabelSetId> label_index_;
};

}  // namespace hotprobe::analysis
