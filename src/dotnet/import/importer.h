#pragma once

#include "dotnet/import/trace_file.h"
#include "formats/importer.h"

namespace hotprobe::dotnet::import {

formats::Importer importer();

Result<> import_nettrace(const TraceFile& file, const formats::ChunkHandler& handle);

}  // namespace hotprobe::dotnet::import
