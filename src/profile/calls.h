// Calls as they happen, for any runtime. A source tells a CallSink about them; on each lane they nest
// properly. Times are Unix nanoseconds, and all text is valid UTF-8 but otherwise foreign.
#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "profile/interning.h"
#include "profile/recording.h"

namespace hotprobe::profile {

// The engines of recordings that were made from calls. Their spans on a thread nest, outer ones first.
constexpr std::string_view kExactCallsEngine = "trace";
constexpr std::string_view kSampledCallsEngine = "trace (sampled)";

inline bool holds_calls(const Recording& recording) {
  return recording.engine == kExactCallsEngine || recording.engine == kSampledCallsEngine;
}

// A thread, or a process that has only one.
struct Lane {
  uint64_t id = 0;  // never reused
  Process process;
  uint32_t thread_id = 0;
  std::string thread_name;
};

struct Callee {
  uint32_t id = 0;  // they count up from 0
  Frame frame;
  std::string name;
};

// Keeps what calls point to. Its size is bounded: a target can make up names without end.
class CallNames {
 public:
  const Callee& callee(Frame frame);
  std::string_view file(std::string_view path);
  std::string_view text(std::string_view any) { return any.empty() ? "" : file(any); }
  uint64_t next_lane_id() { return ++lanes_; }

 private:
  std::vector<Frame> frames_;
  FrameIndex index_;
  std::deque<Callee> callees_;
  std::set<std::string, std::less<>> files_;
  size_t bytes_ = 0;
  uint64_t lanes_ = 0;
};

// Arguments or a result, as the source got them. Most are never shown, so they become text only on demand.
struct Values {
  std::string_view bytes;
  std::string (*render)(std::string_view bytes) = nullptr;
  std::string text() const { return bytes.empty() ? "" : render(bytes); }
};

struct Call {
  const Callee* callee = nullptr;
  std::string_view site_file;  // where it was called from; may be empty
  uint32_t site_line = 0;
  uint32_t depth = 0;
  int64_t start_ns = 0;
  bool resumed = false;  // a generator or fiber goes on
  // As a sample's labels have them. The holder may be known only at the call's end.
  std::string_view query;
  std::string_view held_by;
};

enum class Outcome : uint8_t { returned, threw, yielded, suspended, exited, tail_called, unfinished };
std::string_view to_string(Outcome outcome);

struct CallEnd {
  int64_t end_ns = 0;
  int64_t self_ns = 0;
  Outcome outcome = Outcome::returned;
  Values result;
};

// A web request, or the run of a script.
struct Request {
  std::string method;
  std::string path;
  std::string script;
  int64_t start_ns = 0;
  bool already_running = false;  // start_ns is then when tracing began
  std::string title() const;
};

struct RequestEnd {
  int64_t end_ns = 0;
  uint32_t status = 0;  // 0 if unknown
  bool finished = true;
};

// Values are valid only during the call that passes them.
class CallSink {
 public:
  virtual ~CallSink() = default;
  virtual void begin_request(const Lane& /*lane*/, const Request& /*request*/) {}
  virtual void end_request(const Lane& /*lane*/, const Request& /*request*/, const RequestEnd& /*end*/) {}
  virtual void enter(const Lane& lane, const Call& call, Values arguments) = 0;
  virtual void leave(const Lane& lane, const Call& call, const CallEnd& end) = 0;
  virtual void drop(const Lane& /*lane*/, int64_t /*time_ns*/, uint64_t /*calls*/) {}
  // Everything up to that time has been told.
  virtual void reach(const Lane& /*lane*/, int64_t /*time_ns*/) {}
  // Nothing is open on the lane, and nothing more will come.
  virtual void close(const Lane& /*lane*/) {}
};

// What a sink remembers about each lane. Calls come in long runs on one.
template <typename State>
class PerLane {
 public:
  State& operator[](const Lane& lane) {
    if (last_ == nullptr || last_id_ != lane.id) last_ = &states_[lane.id];
    last_id_ = lane.id;
    return *last_;
  }
  void erase(const Lane& lane) {
    states_.erase(lane.id);
    last_ = nullptr;
  }
  std::unordered_map<uint64_t, State>& all() { return states_; }

 private:
  std::unordered_map<uint64_t, State> states_;
  uint64_t last_id_ = 0;
  State* last_ = nullptr;
};

}  // namespace hotprobe::profile
