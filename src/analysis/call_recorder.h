#pragma once

#include <functional>

#include "profile/calls.h"

namespace hotprobe::analysis {

// Turns calls into the chunks of a recording: a span for each call and request, in the chunk where it ends,
// and wall samples that cover exactly the time in each stack, so that every view of samples works on it too.
class CallRecorder : public profile::CallSink {
 public:
  struct Options {
    int64_t start_ns = 0;
    int64_t resolution_ns = 0;  // not 0 if the calls were inferred from samples
    bool with_values = false;
    size_t chunk_calls = 32'000;
  };

  // `save` gets each chunk but the last.
  CallRecorder(const Options& options, std::function<void(profile::Recording&&)> save);

  // The last chunk. `end_ns` counts only if there was no call.
  profile::Recording finish(int64_t end_ns);

  void begin_request(const profile::Lane& lane, const profile::Request& request) override;
  void end_request(const profile::Lane& lane, const profile::Request& request,
                   const profile::RequestEnd& end) override;
  void enter(const profile::Lane& lane, const profile::Call& call, profile::Values arguments) override;
  void leave(const profile::Lane& lane, const profile::Call& call, const profile::CallEnd& end) override;
  void drop(const profile::Lane& lane, int64_t time_ns, uint64_t calls) override;
  void close(const profile::Lane& lane) override;

 private:
  struct OpenSpan {
    const profile::Callee* callee = nullptr;  // null for a request
    int64_t start_ns = 0;
    profile::Labels attributes;
    std::string_view query;
    // In the current chunk:
    size_t index = 0;
    profile::StackId stack = profile::kEmptyStack;
  };
  struct State {
    profile::Process process;
    profile::Thread thread;      // its end is as far as the samples reach
    std::vector<OpenSpan> open;  // the request, if there is one, and the calls
    profile::Request request;
    uint64_t requests = 0;
    // In the current chunk:
    profile::ThreadIndex index = profile::kNoThread;
    profile::LabelSetId request_labels = profile::kNoLabels;
    profile::ContextId context = profile::kNoContext;  // made for the request's first query
  };
  struct Chunk {
    profile::Recording recording;
    size_t calls = 0;
    profile::FrameIndex frame_index;
    profile::StackIndex stack_index;
    std::unordered_map<uint32_t, profile::FrameId> frame_of_callee;
    std::map<profile::Labels, profile::LabelSetId> label_index;
  };

  State& state_at(const profile::Lane& lane, int64_t time_ns);
  void join_chunk(State& state);
  void cover(State& state, int64_t time_ns);
  void place_span(State& state, size_t level);
  profile::Labels labels_of_query(const State& state) const;
  void close_span(State& state);
  void close_all_spans(State& state);
  profile::LabelSetId intern(profile::Labels labels);
  void begin_chunk(int64_t start_ns);
  profile::Recording cut();

  Options options_;
  std::function<void(profile::Recording&&)> save_;
  profile::PerLane<State> states_;
  Chunk chunk_;
  bool is_first_chunk_ = true;
};

}  // namespace hotprobe::analysis
