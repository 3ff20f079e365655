#pragma once

#include <deque>
#include <functional>

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::watch {

// The latest chunks of a capture, compressed.
class ChunkRing {
 public:
  static constexpr size_t kMaxBytes = 12 << 20;

  explicit ChunkRing(int64_t length_ns) : length_ns_(length_ns) {}

  Result<> add(const profile::Recording& chunk);
  // Those that end after `from_ns`, the oldest first.
  Result<> replay(int64_t from_ns, const std::function<Result<>(profile::Recording)>& take) const;
  // Whether it holds less time than it should, for lack of room.
  bool is_short() const { return is_short_; }

 private:
  struct Packed {
    int64_t end_ns = 0;
    std::string file;
  };

  int64_t length_ns_;
  std::deque<Packed> chunks_;
  size_t bytes_ = 0;
  bool is_short_ = false;
};

}  // namespace hotprobe::watch
