#include "session/replay.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  session::decode_request(input);
  session::decode_rates(input);
  session::decode_refusal(input);
  auto batch = session::decode_batch(input);
  if (!batch) return 0;
  batch->header.clock_offset_ns = unix_from_monotonic(0);
  profile::RecordingBuilder builder(0, "", {}, {});
  session::Replay replay(builder, batch->chunk.start_ns, 1);
  replay.ignore_after(batch->chunk.start_ns + kSecond);
  replay.add(std::move(*batch), {.cpu_hz = 19, .wall_hz = 10});
  return 0;
}
