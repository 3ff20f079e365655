// A .nettrace or .netperf file, plain or inside a zip or gzip archive.
#pragma once

#include <memory>

#include "base/fd.h"
#include "dotnet/nettrace/trace.h"
#include "formats/archive.h"

namespace hotprobe::dotnet::import {

struct TraceEnd {
  std::string partial_reason;  // not empty if the file is cut short
  uint64_t lost_events = 0;
};

// By a file's first few thousand bytes. Any zip archive counts.
bool is_trace(std::string_view start);

// It can be read again and again.
class TraceFile {
 public:
  // `start` is what has been read from the descriptor, which must stay open. A pipe is copied to a scratch
  // file.
  static Result<TraceFile> open(int fd, std::string_view start);
  // The bytes must outlive it.
  static Result<TraceFile> in_memory(std::string_view bytes);

  Result<TraceEnd> read(nettrace::Handler& handler) const;

 private:
  static Result<TraceFile> locate(formats::ReadAt read);

  formats::ReadAt read_;
  formats::Member member_;
};

}  // namespace hotprobe::dotnet::import
