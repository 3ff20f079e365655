#pragma once

#include <unordered_map>

#include "base/bytes.h"
#include "base/result.h"
#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::nettrace {

struct Block {
  std::string_view body;
  uint64_t offset = 0;  // of the body in the stream
};

// Decodes the blocks of a stream, and keeps what later blocks refer to.
class BlockDecoder {
 public:
  explicit BlockDecoder(Handler& handler) : handler_(handler) {}

  Result<> decode_metadata(const Block& block);
  Result<> decode_stacks(const Block& block, uint32_t pointer_size);
  Result<> decode_events(const Block& block);
  Result<> decode_sequence_point(const Block& block);

  uint64_t lost_events() const { return lost_events_; }

 private:
  struct StackPlace {
    uint32_t start = 0;  // in addresses_
    uint32_t size = 0;
  };

  void count_gap(uint32_t last_seen, uint32_t last_written, int64_t ticks);

  Handler& handler_;
  std::unordered_map<uint32_t, EventType> types_;
  size_t metadata_bytes_ = 0;
  std::unordered_map<uint32_t, StackPlace> stacks_;
  std::vector<uint64_t> addresses_;
  std::unordered_map<uint64_t, uint32_t> last_sequence_;  // by capturing thread
  uint64_t lost_events_ = 0;
};

}  // namespace hotprobe::dotnet::nettrace
