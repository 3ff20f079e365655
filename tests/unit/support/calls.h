// A sink that writes down what it is told, and notices if calls do not nest.
#pragma once

#include <fmt/core.h>

#include "profile/calls.h"

namespace hotprobe::testing {

class CallLog : public profile::CallSink {
 public:
  std::vector<std::string> lines;
  bool sound = true;

  void begin_request(const profile::Lane& lane, const profile::Request& request) override {
    sound &= open_[lane].empty();
    lines.push_back("begin " + request.title());
  }
  void end_request(const profile::Lane& lane, const profile::Request& /*request*/,
                   const profile::RequestEnd& end) override {
    sound &= open_[lane].empty();
    lines.push_back(end.finished ? fmt::format("end {}", end.status) : "cut");
  }
  void enter(const profile::Lane& lane, const profile::Call& call, profile::Values arguments) override {
    open_[lane].push_back(call.callee);
    lines.push_back(fmt::format("> {}({})", call.callee->name, arguments.text()));
  }
  void leave(const profile::Lane& lane, const profile::Call& call, const profile::CallEnd& end) override {
    auto& open = open_[lane];
    const int64_t total_ns = end.end_ns - call.start_ns;
    sound &= !open.empty() && open.back() == call.callee && end.self_ns >= 0 && end.self_ns <= total_ns;
    if (!open.empty()) open.pop_back();
    lines.push_back(fmt::format("< {} {}({}) {}/{}", call.callee->name, to_string(end.outcome),
                                end.result.text(), end.self_ns, total_ns));
  }
  void drop(const profile::Lane& /*lane*/, int64_t /*time_ns*/, uint64_t calls) override {
    lines.push_back(fmt::format("dropped {}", calls));
  }
  void close(const profile::Lane& lane) override { sound &= open_[lane].empty(); }

 private:
  profile::PerLane<std::vector<const profile::Callee*>> open_;
};

}  // namespace hotprobe::testing
