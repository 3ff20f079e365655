#include "profile/endpoint_path.h"

#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "profile/trace_id.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using hotprobe::profile::fold_path;
  const std::string folded = fold_path({reinterpret_cast<const char*>(data), size});
  if (folded.contains('?') || fold_path(folded) != folded) std::abort();
  std::ignore = hotprobe::profile::parse_trace_number({reinterpret_cast<const char*>(data), size});
  return 0;
}
