#pragma once

#include "formats/importer.h"

namespace hotprobe::formats {

// Whether the text begins as a JSON object with a key. A folded line of PHP can begin with "{main}".
bool is_json_object(std::string_view text);

// Sampled and evented profiles, in any of the format's units.
Result<profile::Recording> read_speedscope(std::string_view json, Importers importers);

}  // namespace hotprobe::formats
