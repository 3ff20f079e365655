// What the runtimes add to libraries that know none of them. Each has one entry in a table.
#pragma once

#include "analysis/frame_rules.h"
#include "formats/importer.h"

namespace hotprobe::files {

formats::Importers importers();
analysis::FrameRules frame_rules();

}  // namespace hotprobe::files
