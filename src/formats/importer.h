// What a runtime adds to the reading of profiles: its own trace format, and the names that other tools give
// to its code.
#pragma once

#include <functional>
#include <span>

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::formats {

using ChunkHandler = std::function<Result<>(profile::Recording&& chunk)>;

// Every field must be set.
struct Importer {
  std::string_view extension;
  // By a file's first few thousand bytes.
  bool (*recognizes)(std::string_view start);
  // `start` is what has been read from the descriptor, which may be a pipe.
  std::function<Result<>(int fd, std::string_view start, const ChunkHandler& handle)> read;
  Result<> (*decode)(std::string_view bytes, const ChunkHandler& handle);
  // For a binary file that nothing has recognized. Fails if it can say what the file is.
  Result<> (*diagnose)(std::string_view bytes);

  // None if the symbol is not of this runtime.
  std::optional<profile::Frame> (*perf_map_frame)(std::string_view symbol);

  // For a speedscope file whose exporter begins so. Its profiles are threads, with frames for their states.
  std::string_view speedscope_exporter;
  profile::Frame (*speedscope_frame)(std::string_view name);
  bool (*may_block)(const profile::Frame& leaf);
};

// The first that recognizes a file reads it.
using Importers = std::span<const Importer>;

}  // namespace hotprobe::formats
