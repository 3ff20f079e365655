#include "profile/endpoint_path.h"

#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "profile/trace_id.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using hotprobe::profile::fold_path;
  const std::string folded = fold_path({reinterpret_cast<const char*>(data), size});
  if (fold_path(folded) != folded) std::abort();
  // Only an optional parameter keeps its question mark.
  for (size_t at = 0; (at = folded.find('?', at)) != std::string::npos; ++at) {
    if (folded.substr(at, folded.find('/', at) - at) != "?}") std::abort();
  }
  std::ignore = hotprobe::profile::parse_trace_number({reinterpret_cast<const char*>(data), size});
  return 0;
}
