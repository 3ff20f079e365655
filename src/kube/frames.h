// What a client and its session on a node say to each other, over the streams of one `kubectl exec`.
// A frame is its kind, its size in four bytes, and that many bytes.
#pragma once

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/result.h"

namespace hotprobe::kube {

constexpr int kProtocol = 1;
constexpr size_t kMostFrameBytes = 1 << 16;

// A lost connection can look open for many minutes, so each side gives up on one that stays silent.
constexpr int64_t kHeartbeatNs = 2 * kSecond;
constexpr int64_t kLeaseNs = 60 * kSecond;

enum class FrameKind : char {
  heartbeat = 'h',
  // To the node.
  input = 'i',
  window = 'w',  // COLUMNSxROWS
  stop = 's',
  // From the node.
  container = 'c',  // the name of the one that was chosen
  output = 'o',
  messages = 'm',
  file = 'f',
  exit = 'x',  // the status, in digits
};

struct Frame {
  FrameKind kind = FrameKind::heartbeat;
  std::string bytes;
  bool operator==(const Frame&) const = default;
};

// Several frames if the bytes do not fit one.
std::string encode_frames(FrameKind kind, std::string_view bytes = {});

class FrameDecoder {
 public:
  void add(std::string_view bytes);
  // Nothing until a frame is whole.
  Result<std::optional<Frame>> next();

 private:
  std::string buffer_;
  size_t taken_ = 0;
};

}  // namespace hotprobe::kube
