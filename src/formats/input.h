// Reads a profile in any format, gzipped or not. The format is told by the content.
#pragma once

#include "formats/importer.h"

namespace hotprobe::formats {

Result<> decode_profile(std::string_view bytes, Importers importers, const ChunkHandler& handle);

// A .hotprobe file, or that of an importer, is never in memory as a whole. The path may be a pipe, or "-" for
// standard input.
Result<> read_profile(const std::string& path, Importers importers, const ChunkHandler& handle);

}  // namespace hotprobe::formats
