#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "device/observer.h"
#include "device/runtime_side.h"

namespace hotprobe::device {

// Pairs each request of a diagnostics tool with a connection to the runtime, on threads of its own.
//
// A runtime reads one request at a time and serves nobody else meanwhile. So it gets only whole requests, and
// a tool that sends garbage or nothing never reaches it.
class Router {
 public:
  struct Options {
    std::vector<int> listeners;  // where tools connect to us
    std::string tool_port;       // or else the socket where a tool listens
    // Names the cause, such as a pulled cable, when the runtime's side has failed.
    std::function<std::string()> why_lost;
  };

  // `side` and the listeners must outlive it.
  Router(RuntimeSide& side, Options options, Observer observer);
  // First stops the traces that still run, and gives their tools the rundown.
  ~Router();

  // Whether a runtime is in the middle of an answer.
  bool is_streaming();

 private:
  struct Route {
    std::optional<Advertisement> meant;  // the runtime that the tool was told of
    std::thread thread;
    std::atomic<bool> answered = false;
    std::atomic<uint64_t> session = 0;
    std::atomic<bool> ended = false;
  };

  void accept_tools();
  void call_tool();
  // Both wait until the tool has something to say, and are false if either side goes first.
  Result<bool> call_tool_once();
  bool offer(const Fd& tool, const Advertisement& runtime);

  void start_route(Fd tool, const std::optional<Advertisement>& meant);
  void join_ended_routes();
  Result<> serve(const Fd& tool, Route& route);
  Result<std::string> read_request(const Fd& tool) const;
  Result<std::optional<RuntimeConnection>> await_runtime(const Fd& tool, const Route& route);
  void drain();

  RuntimeSide& side_;
  Options options_;
  Observer observer_;
  std::mutex mutex_;
  std::list<Route> routes_;
  std::atomic<int64_t> last_moved_ns_ = 0;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace hotprobe::device
