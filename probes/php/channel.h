// This interpreter's shared file: its switch, and the writing end of its ring.
#pragma once

#include <sys/types.h>

#include "zend.h"

namespace hotprobe::extension {

// Beyond the room that the reader allows, for what must not be dropped.
constexpr uint64_t kReserveBytes = 640 << 10;

class Channel {
 public:
  // Makes a new file. One inherited from a parent is replaced, and passes on its switch. A new thread gets
  // that of its process's first file.
  bool open(wire::Method method);
  void close();
  // For a thread that ends. Its file stays if it is the first, since later threads need that.
  void close_unless_first();

  wire::Header* header() const { return header_; }

  // Where up to kMaxRecordBytes may be written.
  char* cursor() const { return chunk_ + position_ % wire::kChunkBytes; }

  // Without the reserve.
  uint64_t room_bytes() const {
    const uint64_t allowed = wire::load(header_->room_bytes);
    const uint64_t most = wire::capacity_of(chunks_) - kReserveBytes;
    return allowed < most ? allowed : most;
  }

  bool has_room(uint64_t bytes) {
    if (EXPECTED(position_ + bytes <= limit_)) return true;
    limit_ = wire::load(header_->read_position) + room_bytes() + kReserveBytes;
    return position_ + bytes <= limit_;
  }

  // Publishes what lies between cursor() and `end`.
  void commit(wire::Type type, uint8_t detail, const char* end) {
    char* start = cursor();
    const auto bytes = static_cast<uint16_t>((end - start + 7) & ~7);
    *reinterpret_cast<wire::Record*>(start) = {bytes, type, detail};
    position_ += bytes;
    if (UNEXPECTED(position_ % wire::kChunkBytes < bytes)) take_chunk();
    __builtin_prefetch(start + 512, 1);  // the ring is larger than the caches
    wire::store(header_->write_position, position_);
  }

  // Gives the ring's pages back unless a reader is still there. Any thread may call it.
  void release_memory() const;

 private:
  void take_chunk();
  bool still_owns_descriptor() const;

  wire::Header* header_ = nullptr;
  size_t chunks_ = 0;
  char* chunk_ = nullptr;
  uint64_t position_ = 0;
  uint64_t limit_ = 0;
  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  uint64_t chunk_ends_[wire::kMaxChunks] = {};  // each is free once the reader has come this far
};

inline HOTPROBE_PER_THREAD Channel channel;

template <typename T>
char* put(char* out, T value) {
  memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

inline char* put_text(char* out, std::string_view text) {
  text = wire::first(text, wire::kMaxNameBytes);
  out = put(out, static_cast<uint16_t>(text.size()));
  memcpy(out, text.data(), text.size());
  return out + text.size();
}

}  // namespace hotprobe::extension
