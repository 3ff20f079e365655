#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/config.h"
#include "agent/pods.h"
#include "agent/status.h"
#include "net/client.h"

namespace hotprobe::agent {

// Lists and watches the pods of one node, on a thread of its own. While the API server is away it keeps what
// it knew, but soon no longer vouches for it.
class PodWatcher {
 public:
  // The config has an API server and a node.
  explicit PodWatcher(const Config& config);
  ~PodWatcher();

  std::optional<Pod> find(const std::string& uid, const std::string& container_id) const;
  uint64_t changes() const;
  ApiStatus status() const;
  // Why a pod's annotations may differ from what find() gives; empty if they do not.
  std::string doubt() const;

 private:
  void run();
  Result<> follow(bool needs_list);
  Result<net::Client> connect() const;
  Result<> list(net::Client& client);
  Result<> watch(net::Client& client);
  void set_state(ApiState state, const std::string& error);

  net::Url url_;
  std::string node_;
  std::string account_folder_;

  mutable std::mutex mutex_;
  std::condition_variable woken_;
  PodTable table_;
  ApiStatus status_{.state = ApiState::connecting};
  Deadline trusted_ = Deadline::after(0);  // how long the table counts, once watching has failed
  std::atomic<bool> stopping_ = false;
  std::jthread thread_;
};

}  // namespace hotprobe::agent
