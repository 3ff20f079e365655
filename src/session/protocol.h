// What a session and a subscriber say to each other. Both are the same version of hotprobe.
#pragma once

#include <array>

#include "base/framing.h"
#include "profile/source.h"

namespace hotprobe::session {

constexpr uint32_t kProtocol = 1;
// A subscriber repeats its rates this often, and is dropped if it stays silent for as long as the lease.
constexpr int64_t kRenewalNs = kSecond;
constexpr int64_t kLeaseNs = 5 * kSecond;

enum class Kind : char {
  // To the session.
  request = 'q',  // a Request
  rates = 'r',    // profile::Rates
  leave = 'l',
  // From it.
  welcome = 'w',
  refusal = 'n',  // the ErrorKind in a byte, the message, a zero, and the fix
  batch = 'b',    // a Batch
};

// Where the kernel has put the target's stack and vDSO. It tells that only to those who may read the target.
using Proof = std::array<uint64_t, 2>;

struct Request {
  uint64_t protocol = kProtocol;
  Proof proof{};
  profile::Rates rates;
};

// What the session has sampled since the last batch.
struct Batch {
  struct Header {
    profile::Rates rates;
    profile::Cost cost;
    int64_t clock_offset_ns = 0;  // Unix time less monotonic time, which each process takes for itself
    uint64_t is_last = 0;
  };
  Header header;
  profile::Recording chunk;
};

Result<std::string> encode_batch(const Batch& batch);
Result<Batch> decode_batch(std::string_view bytes);

std::string encode_refusal(const Error& error);
Error decode_refusal(std::string_view bytes);

// Nothing unless they are rates that a command could have asked for.
std::optional<profile::Rates> decode_rates(std::string_view bytes);
std::optional<Request> decode_request(std::string_view bytes);

template <typename Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline framing::Channel open_channel(Fd socket) {
  return {std::move(socket), "qrlwnb", size_t{64} << 20};
}

}  // namespace hotprobe::session
