// What a client and its session on a node say to each other, over the streams of one `kubectl exec`.
#pragma once

#include <vector>

#include "base/framing.h"

namespace hotprobe::kube {

// Requests and answers travel as their structs are, so a change to any of those needs a new one.
constexpr int kProtocol = 2;
// A lost connection can look open for many minutes, so each side gives up on one that stays silent.
constexpr int64_t kHeartbeatNs = 2 * kSecond;
constexpr int64_t kLeaseNs = 60 * kSecond;

enum class FrameKind : char {
  heartbeat = 'h',
  // To the node.
  request = 'q',
  cut = 'k',
  stop = 's',
  // From the node.
  container = 'c',  // the name of the one that was chosen
  notice = 'n',
  warning = 'w',
  answer = 'a',
  outcome = 'x',  // an optional Error
};

struct Request {
  std::vector<std::string> candidates;  // NAME=ID of each container that may be meant
  std::string process;                  // which one, in a container with several
  std::string name;
  std::string bytes;
};

inline framing::Channel open_channel(Fd input, Fd output = {}) {
  return {std::move(input), "hqkscnwax", size_t{512} << 20, std::move(output)};
}

}  // namespace hotprobe::kube
