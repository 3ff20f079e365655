// The .gcdump file of dotnet-gcdump, PerfView and Visual Studio, after GCHeapDump.cs and Graph.cs in
// dotnet/diagnostics.
#pragma once

#include <functional>

#include "base/result.h"
#include "dotnet/heap/types.h"

namespace hotprobe::dotnet::heap {

constexpr std::string_view kGcdumpMagic{"\x14\0\0\0!FastSerialization.1\x04\x04\x01", 27};

// A netperf file begins the same way, up to the name of its first object. 48 bytes are enough.
bool is_gcdump(std::string_view start);

// An error names its offset.
Result<Graph> read_gcdump(std::string_view bytes);

struct DumpOrigin {
  std::string process_name;
  int32_t pid = 0;
  int64_t unix_ns = 0;
};

// Fails before it writes anything if the format, whose sizes and offsets have 31 bits, cannot hold the graph.
Result<> write_gcdump(const Graph& graph, const DumpOrigin& origin,
                      const std::function<Result<>(std::string_view)>& write);

}  // namespace hotprobe::dotnet::heap
