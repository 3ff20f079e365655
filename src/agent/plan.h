// Whether a process is to be profiled, and under which name.
#pragma once

#include "agent/config.h"
#include "agent/found.h"
#include "agent/pods.h"

namespace hotprobe::agent {

struct Plan {
  std::string service;
  profile::Labels labels;
  std::string events;
  std::string refusal;  // why it is not to be profiled; empty if it is
  std::string rules;
  bool operator==(const Plan&) const = default;
};

// What is known of the pod that a process is in.
struct PodFacts {
  std::optional<Pod> pod;
  // Why its annotations are not known, or may be out of date; empty if they are known.
  std::string unseen;
};

// `folders` are the names in the node's folder of pod logs.
Pod guess_pod(const Found& found, std::span<const std::string> folders);

Plan make_plan(const Config& config, const Found& found, const PodFacts& facts);

}  // namespace hotprobe::agent
