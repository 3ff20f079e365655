// Keeps any number of calls in a recording: the time in each stack exactly, and the first calls as spans.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>

#include "profile/builder.h"
#include "profile/calls.h"

namespace hotprobe::dotnet::mono {

class CallProfile : public profile::CallSink {
 public:
  static constexpr uint64_t kMaxSpans = 200'000;  // what a browser still opens in a few seconds

  explicit CallProfile(profile::RecordingBuilder& builder) : builder_(builder) {}

  // The thread of the lane that the next new call is on.
  std::function<profile::RecordingBuilder::ThreadKey(int64_t time_ns)> current_thread;

  void enter(const profile::Lane& lane, const profile::Call& call, profile::Values arguments) override;
  void leave(const profile::Lane& lane, const profile::Call& call, const profile::CallEnd& end) override;
  void close(const profile::Lane& lane) override;

  // Before each cut of the builder.
  void flush();
  std::vector<std::string> notes() const;

 private:
  struct Node {
    uint32_t caller = 0;
    profile::FrameRef frame;
    uint32_t last_callee = UINT32_MAX;  // and its node: loops call the same method again
    uint32_t last_child = 0;
    int64_t unsaved_ns = 0;
    profile::StackId stack = profile::kEmptyStack;  // in the chunk of this number:
    uint32_t chunk = UINT32_MAX;
  };
  struct State {
    profile::RecordingBuilder::ThreadKey thread = 0;
    uint32_t root = 0;
    std::vector<uint32_t> open;
    std::vector<uint32_t> unsaved;  // nodes
    int64_t unsaved_since_ns = 0;
    size_t unsaved_stretches = 0;
    int64_t covered_ns = 0;
  };

  uint32_t child_of(uint32_t caller, const profile::Callee& callee);
  void cover(State& state, int64_t time_ns);
  void save(State& state);
  profile::StackId stack_of(uint32_t node);

  profile::RecordingBuilder& builder_;
  profile::PerLane<State> states_;
  std::vector<Node> nodes_{Node{}};  // each lane has a tree of its own, whose root has the caller 0
  boost::unordered_flat_map<uint64_t, uint32_t> children_;
  std::unordered_map<uint32_t, profile::FrameRef> frames_;  // by callee
  uint32_t chunk_ = 0;
  uint64_t calls_ = 0;
  bool overflowed_ = false;
};

}  // namespace hotprobe::dotnet::mono
