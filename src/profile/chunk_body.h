// The uncompressed body of a chunk. src/profile/README.md describes the layout.
#pragma once

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::profile {

// Fails for a recording that decode_body() would refuse as too large.
Result<std::string> encode_body(const Recording& chunk);

// The result has still to pass a Validator.
Result<Recording> decode_body(std::string_view body);

// The same within `budget` bytes of memory for its tables, which it takes off. Past that it fails with E2BIG.
Result<Recording> decode_body(std::string_view body, uint64_t& budget);

}  // namespace hotprobe::profile
