#pragma once

#include "formats/input.h"
#include "formats/trace_file.h"

namespace hotprobe::formats {

Result<> import_nettrace(const TraceFile& file, const ChunkHandler& handle);

// As the other, but a trace goes to `handle_trace` as it is.
using TraceHandler = std::function<Result<>(const TraceFile& trace)>;
Result<> read_profile(const std::string& path, const ChunkHandler& handle, const TraceHandler& handle_trace);

}  // namespace hotprobe::formats
