#include "files/runtime_tables.h"

#include <array>

#include "dotnet/import/importer.h"
#include "dotnet/rules/frame_rules.h"
#include "php/rules/frame_rules.h"

namespace hotprobe::files {

formats::Importers importers() {
  static const std::array kImporters{dotnet::import::importer()};
  return kImporters;
}

analysis::FrameRules frame_rules() {
  static const std::array kRules{dotnet::rules::frame_rules(), php::rules::frame_rules()};
  return kRules;
}

}  // namespace hotprobe::files
