// What a client and its session on a node say to each other, over the streams of one `kubectl exec`.
#pragma once

#include "base/clock.h"
#include "base/framing.h"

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

// Several frames if the bytes do not fit one.
inline std::string encode_frames(FrameKind kind, std::string_view bytes = {}) {
  std::string encoded;
  for (size_t at = 0; at == 0 || at < bytes.size(); at += kMostFrameBytes)
    encoded += framing::encode(std::to_underlying(kind), bytes.substr(at, kMostFrameBytes));
  return encoded;
}

inline framing::Decoder frame_decoder() {
  return {"hiwscomfx", kMostFrameBytes};
}

}  // namespace hotprobe::kube
