#include "formats/nettrace_input.h"

#include "dotnet/events/file_import.h"
#include "dotnet/mono/extensions.h"

namespace hotprobe::formats {
namespace {

using dotnet::events::Extension;

// For providers beyond the runtime's own.
std::vector<std::unique_ptr<Extension>> extensions_for_files() {
  return dotnet::mono::make_extensions();
}

}  // namespace

Result<> import_nettrace(const TraceFile& file, const ChunkHandler& handle) {
  const auto owned = extensions_for_files();
  std::vector<Extension*> extensions;
  extensions.reserve(owned.size());
  for (const auto& extension : owned) extensions.push_back(extension.get());
  const auto replay = [&](dotnet::nettrace::Handler& handler) -> Result<std::string> {
    HP_TRY(TraceEnd end, file.read(handler));
    return std::move(end.partial_reason);
  };
  return dotnet::events::import_trace(replay, extensions, handle);
}

}  // namespace hotprobe::formats
