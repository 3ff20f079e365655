// What the runtimes add to libraries that know none of them. Each has one entry in a table.
#pragma once

#include "formats/importer.h"

namespace hotprobe::cli {

formats::Importers importers();

}  // namespace hotprobe::cli
