#include "watch/chunk_ring.h"

#include "profile/file_format.h"

namespace hotprobe::watch {

Result<> ChunkRing::add(const profile::Recording& chunk) {
  HP_TRY(std::string file, profile::encode_file(chunk));
  file.shrink_to_fit();
  bytes_ += file.size();
  chunks_.push_back({chunk.end_ns, std::move(file)});
  while (chunks_.size() > 1) {
    const bool is_old = chunks_.front().end_ns <= chunk.end_ns - length_ns_;
    if (!is_old && bytes_ <= kMaxBytes) break;
    is_short_ = !is_old;
    bytes_ -= chunks_.front().file.size();
    chunks_.pop_front();
  }
  return {};
}

Result<> ChunkRing::replay(int64_t from_ns, const std::function<Result<>(profile::Recording)>& take) const {
  for (const Packed& packed : chunks_) {
    if (packed.end_ns <= from_ns) continue;
    HP_TRY(profile::Recording chunk, profile::decode_file(packed.file));
    HP_CHECK(take(std::move(chunk)));
  }
  return {};
}

}  // namespace hotprobe::watch
