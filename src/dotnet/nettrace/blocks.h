#pragma once

#include <map>
#include <unordered_map>

#include "base/result.h"
#include "dotnet/nettrace/metadata.h"
#include "dotnet/nettrace/tables_v6.h"

namespace hotprobe::dotnet::nettrace {

struct Block {
  std::string_view body;
  uint64_t offset = 0;  // of the body in the stream
};

// Decodes the blocks of a stream, and keeps what later blocks refer to.
class BlockDecoder {
 public:
  BlockDecoder(Handler& handler, const TraceInfo& info) : handler_(handler), info_(info) {}

  Result<> decode_metadata(const Block& block);
  Result<> decode_stacks(const Block& block);
  Result<> decode_events(const Block& block);
  Result<> decode_sequence_point(const Block& block);

  // Version 3 has only these: metadata and events, each with its stack.
  Result<> decode_netperf_events(const Block& block);
  // Version 6.
  Result<> decode_threads(const Block& block);
  Result<> decode_removed_threads(const Block& block);
  Result<> decode_labels(const Block& block);

  uint64_t lost_events() const { return lost_events_; }

 private:
  struct StackPlace {
    uint32_t start = 0;  // in addresses_
    uint32_t size = 0;
    uint32_t key = 0;
  };

  // These return what is wrong, or null.
  const char* define(std::optional<Metadata> metadata, size_t size);
  const char* resolve_v6(Event& event, uint32_t labels_id);

  void read_addresses(ByteReader& reader);
  void check_sequence(uint64_t thread, uint32_t sequence, int64_t ticks);
  void count_gap(uint32_t last_seen, uint32_t last_written, int64_t ticks);

  Handler& handler_;
  const TraceInfo& info_;
  std::unordered_map<uint32_t, EventType> types_;
  std::map<std::pair<uint64_t, TypeOverrides>, EventType> overridden_types_;  // by serial
  size_t metadata_bytes_ = 0;
  uint64_t last_serial_ = 0;
  std::unordered_map<uint32_t, StackPlace> stacks_;
  uint32_t stack_count_ = 0;
  std::vector<uint64_t> addresses_;
  std::unordered_map<uint64_t, uint32_t> last_sequence_;  // by capturing thread
  uint64_t lost_events_ = 0;
  int64_t last_ticks_ = 0;
  std::unordered_map<uint64_t, ThreadRow> threads_;
  std::unordered_map<uint32_t, LabelList> labels_;
};

}  // namespace hotprobe::dotnet::nettrace
