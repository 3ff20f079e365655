// The uncompressed body of a chunk. docs/formats.md describes the layout.
#pragma once

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::profile {

// Fails for a recording that decode_body() would refuse as too large.
Result<std::string> encode_body(const Recording& chunk);

// The result has still to pass a Validator.
Result<Recording> decode_body(std::string_view body);

}  // namespace hotprobe::profile
