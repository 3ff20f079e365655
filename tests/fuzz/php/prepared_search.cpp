#include "support/prepared_search.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hotprobe::testing::search_prepared({reinterpret_cast<const char*>(data), size});
  return 0;
}
