#include "support/decode_code.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hotprobe::testing::decode_in_every_way({reinterpret_cast<const char*>(data), size});
  return 0;
}
