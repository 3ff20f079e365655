#pragma once

#include <array>

#include "dotnet/import/importer.h"

namespace hotprobe::testing {

// As cli has them.
inline formats::Importers importers() {
  static const std::array kImporters{dotnet::import::importer()};
  return kImporters;
}

}  // namespace hotprobe::testing
