// A ring of records in shared memory: many writers, among them signal handlers, and one reader in another
// process. A writer never waits, and neither side trusts what the other has stored.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace hotprobe::wire {

struct RecordHeader {
  // Stored last, and derived from the record's position, so that what an earlier lap left never looks ready.
  uint64_t seal;
  uint32_t payload_bytes;
  uint32_t type;
};

constexpr uint32_t kPaddingRecord = 0;
constexpr uint32_t kMaxPayloadBytes = 136 << 10;

constexpr uint64_t seal_for(uint64_t position) {
  return ~position * 0x9E3779B97F4A7C15;
}
constexpr uint64_t record_bytes(uint64_t payload_bytes) {
  return (sizeof(RecordHeader) + payload_bytes + 15) & ~uint64_t{15};
}

struct RingMemory {
  std::atomic<uint64_t>* read_position = nullptr;
  char* data = nullptr;
  uint64_t capacity = 0;  // a power of two

  RecordHeader* header_at(uint64_t position) const {
    return reinterpret_cast<RecordHeader*>(data + (position & (capacity - 1)));
  }
  uint64_t bytes_to_end(uint64_t position) const { return capacity - (position & (capacity - 1)); }
};

class RingWriter {
 public:
  struct Slot {
    char* payload = nullptr;  // null if the ring is full
    uint64_t position = 0;
  };

  void open(RingMemory memory) {
    memory_ = memory;
    write_position_ = 0;
  }

  // Fails unless `keep_free` bytes remain afterwards: bulk records leave room for the ones that explain them.
  Slot reserve(uint32_t type, uint32_t payload_bytes, uint64_t keep_free = 0) {
    const uint64_t size = record_bytes(payload_bytes);
    if (payload_bytes > kMaxPayloadBytes || size + keep_free > memory_.capacity / 2) return {};
    uint64_t position = 0;
    uint64_t padding = 0;
    do {
      // In this order, the reader cannot seem to be ahead.
      const uint64_t read = memory_.read_position->load(std::memory_order_acquire);
      position = write_position_.load(std::memory_order_relaxed);
      padding = size > memory_.bytes_to_end(position) ? memory_.bytes_to_end(position) : 0;
      if (read > position || position - read + padding + size + keep_free > memory_.capacity) return {};
    } while (!write_position_.compare_exchange_weak(position, position + padding + size,
                                                    std::memory_order_relaxed));

    if (padding != 0) commit(start_record(position, kPaddingRecord, padding - sizeof(RecordHeader)));
    return start_record(position + padding, type, payload_bytes);
  }

  void commit(Slot slot) const {
    std::atomic_ref(memory_.header_at(slot.position)->seal)
        .store(seal_for(slot.position), std::memory_order_release);
  }

  uint64_t capacity() const { return memory_.capacity; }
  uint64_t unread_bytes() const {
    const uint64_t read = memory_.read_position->load(std::memory_order_acquire);
    return write_position_.load(std::memory_order_relaxed) - read;
  }

 private:
  Slot start_record(uint64_t position, uint32_t type, uint32_t payload_bytes) const {
    RecordHeader* header = memory_.header_at(position);
    header->payload_bytes = payload_bytes;
    header->type = type;
    return {reinterpret_cast<char*>(header + 1), position};
  }

  RingMemory memory_;
  std::atomic<uint64_t> write_position_ = 0;
};

class RingReader {
 public:
  enum class Status { record, empty, corrupt };

  explicit RingReader(RingMemory memory) : memory_(memory) {}

  // Copies the next record into `payload`, a string of the caller's.
  template <typename String>
  Status read(uint32_t& type, String& payload) {
    for (uint64_t padding_seen = 0; padding_seen < 2; ++padding_seen) {
      RecordHeader* header = memory_.header_at(position_);
      if (std::atomic_ref(header->seal).load(std::memory_order_acquire) != seal_for(position_))
        return Status::empty;
      const uint32_t size = std::atomic_ref(header->payload_bytes).load(std::memory_order_relaxed);
      type = std::atomic_ref(header->type).load(std::memory_order_relaxed);
      if (size > kMaxPayloadBytes || record_bytes(size) > memory_.bytes_to_end(position_)) break;
      if (type != kPaddingRecord) payload.assign(reinterpret_cast<const char*>(header + 1), size);
      position_ += record_bytes(size);
      memory_.read_position->store(position_, std::memory_order_release);
      if (type != kPaddingRecord) return Status::record;
    }
    return Status::corrupt;
  }

  uint64_t position() const { return position_; }

 private:
  RingMemory memory_;
  uint64_t position_ = 0;
};

}  // namespace hotprobe::wire
