#include <tuple>

#include "profile/chunk_body.h"
#include "profile/file_format.h"
#include "profile/merger.h"

using namespace hotprobe::profile;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  std::ignore = decode_file(bytes);

  // A fuzzer cannot guess checksums, so the body is also tried without its wrapping.
  const auto chunk = decode_body(bytes);
  if (!chunk || !Validator().check(*chunk)) return 0;
  if (decode_file(encode_file(*chunk).value()).value().samples != chunk->samples) __builtin_trap();
  Merger(Merger::Keep::totals).add(*chunk);
  return 0;
}
