#include "dotnet/import/importer.h"

#include "dotnet/events/blocking.h"
#include "dotnet/events/file_import.h"
#include "dotnet/import/frame_names.h"
#include "dotnet/mono/extensions.h"

namespace hotprobe::dotnet::import {
namespace {

using formats::ChunkHandler;

Result<> read_trace(int fd, std::string_view start, const ChunkHandler& handle) {
  HP_TRY(const TraceFile trace, TraceFile::open(fd, start));
  return import_nettrace(trace, handle);
}

Result<> decode_trace(std::string_view bytes, const ChunkHandler& handle) {
  HP_TRY(const TraceFile trace, TraceFile::in_memory(bytes));
  return import_nettrace(trace, handle);
}

Result<> diagnose(std::string_view bytes) {
  if (!bytes.substr(0, 64).contains("FastSerialization")) return {};
  return fail(
      "no nettrace header at offset 0: the file is damaged, or is a .gcdump, which hotprobe heap reads");
}

}  // namespace

formats::Importer importer() {
  return {.extension = ".nettrace",
          .recognizes = is_trace,
          .read = read_trace,
          .decode = decode_trace,
          .diagnose = diagnose,
          .perf_map_frame = perf_map_frame,
          .speedscope_exporter = "Microsoft.Diagnostics.Tracing.TraceEvent",
          .speedscope_frame = trace_event_frame,
          .may_block = events::may_block};
}

Result<> import_nettrace(const TraceFile& file, const ChunkHandler& handle) {
  const auto owned = mono::make_extensions();
  std::vector<events::Extension*> extensions;
  extensions.reserve(owned.size());
  for (const auto& extension : owned) extensions.push_back(extension.get());
  const auto replay = [&](nettrace::Handler& handler) -> Result<std::string> {
    HP_TRY(TraceEnd end, file.read(handler));
    return std::move(end.partial_reason);
  };
  return events::import_trace(replay, extensions, handle);
}

}  // namespace hotprobe::dotnet::import
