#include "profile/chunk_source.h"

namespace hotprobe::profile {

bool ChunkSource::pump(int64_t duration_ns, int64_t chunk_ns, const std::function<bool()>& cancelled,
                       const std::function<void(Recording)>& store) {
  constexpr int64_t kShortestChunkNs = 100 * kMillisecond;
  for (const Deadline end = Deadline::after(duration_ns);; store(cut())) {
    const bool is_last = end.remaining_ns() < chunk_ns + kShortestChunkNs;
    if (!run_until(is_last ? end : Deadline::after(chunk_ns), cancelled)) return false;
    if (is_last || cancelled()) return true;
  }
}

}  // namespace hotprobe::profile
