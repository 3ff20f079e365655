// A streaming reader for nettrace versions 4 and 5, after microsoft/perfview's NetTraceFormat_v5.md.
#pragma once

#include <optional>

#include "base/result.h"
#include "dotnet/nettrace/blocks.h"

namespace hotprobe::dotnet::nettrace {

// Takes the stream in pieces of any size, and holds at most one block of it.
class Reader {
 public:
  explicit Reader(Handler& handler) : handler_(handler), blocks_(handler) {}

  // Calls the handler for every block that these bytes complete. An error names its offset, and is final.
  Result<> push(std::string_view bytes);

  // False at the end of the input means that the stream was cut.
  bool finished() const { return state_ == State::finished; }
  uint64_t lost_events() const { return blocks_.lost_events(); }

 private:
  enum class State : uint8_t { file_header, trace_object, blocks, finished };

  // Each returns the number of bytes that it used, and 0 if it needs more.
  Result<size_t> read_next(std::string_view bytes);
  Result<size_t> read_file_header(std::string_view bytes);
  Result<size_t> read_object(std::string_view bytes);

  Result<> decode_trace(const Block& block);
  Result<> decode_block(std::string_view type, const Block& block);

  Handler& handler_;
  BlockDecoder blocks_;
  State state_ = State::file_header;
  TraceInfo info_;
  std::string pending_;
  uint64_t offset_ = 0;  // of the first byte that is not used yet
  std::optional<Error> error_;
};

}  // namespace hotprobe::dotnet::nettrace
