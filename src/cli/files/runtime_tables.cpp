#include "cli/files/runtime_tables.h"

#include <array>

#include "dotnet/import/importer.h"

namespace hotprobe::cli {

formats::Importers importers() {
  static const std::array kImporters{dotnet::import::importer()};
  return kImporters;
}

}  // namespace hotprobe::cli
