// The tables that cli passes down.
#pragma once

#include <array>

#include "dotnet/import/importer.h"
#include "dotnet/rules/frame_rules.h"
#include "php/rules/frame_rules.h"

namespace hotprobe::testing {

inline formats::Importers importers() {
  static const std::array kImporters{dotnet::import::importer()};
  return kImporters;
}

inline analysis::FrameRules frame_rules() {
  static const std::array kRules{dotnet::rules::frame_rules(), php::rules::frame_rules()};
  return kRules;
}

}  // namespace hotprobe::testing
