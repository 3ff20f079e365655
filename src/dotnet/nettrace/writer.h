// Adds events to the end of a nettrace 4 stream.
#pragma once

#include <map>

#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::nettrace {

// The last byte of a whole stream.
constexpr char kEndOfStream = 1;

// For events like the runtime's own, which have no name and no fields. They get no stack and no thread.
class BlockWriter {
 public:
  // The blocks go between the stream's last one, which ends at `offset`, and kEndOfStream. `ticks` is the
  // time of every event, and no earlier than any in the stream.
  BlockWriter(uint64_t offset, int64_t ticks) : offset_(offset), ticks_(ticks) {}

  void add(std::string_view provider, uint32_t id, uint32_t version, std::string_view payload);
  std::string finish() &&;

 private:
  void append_record(std::string& records, uint32_t metadata_id, std::string_view payload) const;
  void append_block(std::string_view type, std::string_view records);

  uint64_t offset_;
  int64_t ticks_;
  std::map<std::tuple<std::string, uint32_t, uint32_t>, uint32_t> metadata_ids_;
  uint32_t events_ = 0;
  std::string records_;
  std::string blocks_;
};

}  // namespace hotprobe::dotnet::nettrace
