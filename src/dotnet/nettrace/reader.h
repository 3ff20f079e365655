// A streaming reader for netperf 3 and nettrace 4 to 6, after microsoft/perfview's NetPerfFormat.md,
// NetTraceFormat_v5.md and NetTraceFormat.md.
#pragma once

#include <optional>

#include "base/result.h"
#include "dotnet/nettrace/blocks.h"

namespace hotprobe::dotnet::nettrace {

// By its first 24 bytes, or as many as it has.
bool starts_like_trace(std::string_view bytes);

// Takes the stream in pieces of any size, and holds at most one block of it.
class Reader {
 public:
  explicit Reader(Handler& handler) : handler_(handler), blocks_(handler, info_) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // Calls the handler for every block that these bytes complete. An error names its offset, and is final.
  Result<> push(std::string_view bytes);

  // False at the end of the input means that the stream was cut.
  bool finished() const { return state_ == State::finished; }
  // For the end of the input: fails if nothing can be salvaged, or if what looks like a cut is a wrong size.
  Result<> check_end() const;
  // Of the first byte that no whole block has used.
  uint64_t offset() const { return offset_; }
  uint64_t lost_events() const { return blocks_.lost_events(); }

 private:
  enum class State : uint8_t { file_header, trace_object, blocks, finished };

  // Each returns the number of bytes that it used, and 0 if it needs more.
  Result<size_t> read_next(std::string_view bytes);
  Result<size_t> read_file_header(std::string_view bytes);
  Result<size_t> read_object(std::string_view bytes);
  Result<size_t> read_block_v6(std::string_view bytes);

  Result<> decode_trace(const Block& block);
  Result<> decode_block(std::string_view type, const Block& block);
  Result<> decode_block_v6(uint8_t kind, const Block& block);

  Handler& handler_;
  TraceInfo info_;
  BlockDecoder blocks_;
  State state_ = State::file_header;
  std::string pending_;
  uint64_t offset_ = 0;  // of the first byte that is not used yet
  std::optional<Error> error_;
};

}  // namespace hotprobe::dotnet::nettrace
