// Reads a profile in any format, gzipped or not. The format is told by the content.
#pragma once

#include <functional>

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::formats {

using ChunkHandler = std::function<Result<>(profile::Recording&& chunk)>;

Result<> decode_profile(std::string_view bytes, const ChunkHandler& handle);

// A .hotprobe or .nettrace file is never in memory as a whole. The path may be a pipe, or "-" for standard
// input.
Result<> read_profile(const std::string& path, const ChunkHandler& handle);

}  // namespace hotprobe::formats
