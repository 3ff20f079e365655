// The little that on-demand commands read of the API's objects.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace hotprobe::kube {

struct Container {
  std::string name;
  std::string id;       // "containerd://HEX"; empty unless it is running
  std::string waiting;  // "ErrImagePull"
  std::string waiting_detail;
};

struct Pod {
  std::string space;  // its namespace
  std::string name;
  std::string node;
  std::string phase;
  std::string problem;     // why the kubelet has refused it
  std::string deployment;  // that owns it
  std::string default_container;
  bool host_pid = false;
  bool terminating = false;
  std::vector<Container> containers;  // with its init containers, since sidecars are such

  bool is_running() const;
};

// One pod, or a list of them.
Result<std::vector<Pod>> parse_pods(std::string_view json);

// The selector of a deployment, as kubectl takes it.
Result<std::string> parse_selector(std::string_view json);

// Whether the API allows it as the name of an object, which also makes it safe as an argument.
bool is_object_name(std::string_view text);

}  // namespace hotprobe::kube
