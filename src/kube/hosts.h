// The pods in which hotprobe runs for a command: a node's agent, or else one that is started for the purpose.
#pragma once

#include <map>
#include <span>

#include "base/clock.h"
#include "kube/selection.h"

namespace hotprobe::kube {

// The name of the container, in the chart too.
constexpr const char* kHostContainer = "agent";
// How long a short-lived pod waits for a session.
constexpr int64_t kLongestIdleNs = 240 * kSecond;

struct HostOptions {
  std::string space;  // where to look for agents and to start pods; may be empty
  std::string image;
  Notify notify;
  std::function<bool()> cancelled;
  std::string selinux_type;    // may be empty
  bool is_unconfined = false;  // by AppArmor

  Result<> check() const;
};

struct Host {
  std::string space;
  std::string name;
};

class Hosts {
 public:
  Hosts(const Kubectl& kubectl, const HostOptions& options) : kubectl_(kubectl), options_(options) {}
  Hosts(const Hosts&) = delete;
  Hosts& operator=(const Hosts&) = delete;
  // Deletes the pods that it has started. They would also go without it.
  ~Hosts();

  // Returns once each of the targets has a running host on its node.
  Result<> provide_for(std::span<const Pod> targets);
  const Host& of(const Pod& target) const { return by_node_.at(target.node); }

 private:
  Result<> find_agents(const std::string& target_space, const std::map<std::string, size_t>& nodes);
  Result<> create_job(const std::string& node, size_t sessions);
  Result<> await_pods(size_t nodes);

  const Kubectl& kubectl_;
  const HostOptions& options_;
  std::map<std::string, Host> by_node_;
  std::string job_space_;
  Words jobs_;
};

}  // namespace hotprobe::kube
