#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "device/observer.h"
#include "device/runtime_side.h"

namespace hotprobe::device {

// For runtimes that connect to us. Each connection is greeted and then parked until a tool needs it. One
// runtime is served until it leaves; then the one that has waited longest.
class RuntimeListener : public RuntimeSide {
 public:
  struct Options {
    std::optional<std::string> websocket_path;
    // Asked once for each runtime, if set. One that is not wanted is resumed, and never served.
    std::function<Result<bool>(const Advertisement&)> is_wanted;
  };

  RuntimeListener(Fd listener, Options options, Observer observer);
  ~RuntimeListener() override;

  Result<Advertisement> identify(Deadline deadline) override;
  Result<RuntimeConnection> connect(const std::optional<Advertisement>& meant) override;
  void settle() override;

 private:
  struct Caller {
    RuntimeConnection connection;
    Deadline deadline;
    std::string received;
  };
  struct Parked {
    RuntimeConnection connection;
    Advertisement runtime;
    bool wanted = true;
  };

  void run();
  // True once there is nothing more to do with it.
  Result<bool> greet(Caller& caller);
  Result<> upgrade(Caller& caller);
  Result<> park(RuntimeConnection connection, const Advertisement& runtime);
  // These need the mutex.
  void review();
  bool is_current(const Parked& parked) const;

  Fd listener_;
  Options options_;
  Observer observer_;
  std::map<dotnet::ipc::Cookie, bool> wanted_;  // only the thread's

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<Parked> parked_;
  std::optional<Advertisement> current_;
  std::shared_ptr<void> lease_;
  int64_t last_sign_ns_ = 0;

  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace hotprobe::device
