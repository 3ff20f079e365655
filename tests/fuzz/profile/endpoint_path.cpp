#include "profile/endpoint_path.h"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using hotprobe::profile::fold_path;
  const std::string folded = fold_path({reinterpret_cast<const char*>(data), size});
  if (folded.contains('?') || fold_path(folded) != folded) std::abort();
  return 0;
}
