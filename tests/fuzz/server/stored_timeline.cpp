#include <tuple>

#include "base/text.h"
#include "server/packing.h"
#include "server/timeline_codec.h"

using namespace hotprobe::server;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  std::ignore = decode_frame(bytes);
  std::ignore = decode_labels(bytes);

  // A fuzzer cannot guess a checksum, so it gives the columns.
  const std::vector<std::string_view> parts = hotprobe::split(bytes, '|');
  std::vector<std::string> columns(parts.begin(), parts.end());
  columns.resize(12);
  const auto timeline = decode_timeline(pack_columns(columns).value());
  if (!timeline) return 0;
  for (const auto& sample : timeline->recording.samples) {
    if (sample.stack >= timeline->stack_ids.size()) __builtin_trap();
  }
  return 0;
}
