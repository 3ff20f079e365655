// The probe's side of the shared memory.
#pragma once

#include <cstring>

#include "wire/clr_protocol.h"
#include "wire/ring.h"

namespace hotprobe::probe::output {

bool open(int memory_fd, uint64_t ring_bytes);
// Turns away new visits, and waits for the current ones. False if some have not ended in time.
bool close_to_visits(int64_t limit_ns);
void unmap();

// Callbacks and the signal handler come on the target's threads at any moment, also while the probe stops.
// They do their work inside a Visit, and nothing if it is false.
class Visit {
 public:
  Visit();
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();
  explicit operator bool() const { return admitted_; }

 private:
  bool admitted_;
};

wire::SharedPage& page();
const wire::CopyPlan& copy_plan();
wire::RingWriter& ring();
bool is_half_full();

// Samples leave a part of the ring to the other records.
wire::RingWriter::Slot reserve(wire::RecordType type, uint32_t payload_bytes);

template <typename Record>
bool write(const Record& record, const void* tail = nullptr, uint32_t tail_bytes = 0) {
  const auto slot = reserve(Record::kType, sizeof record + tail_bytes);
  if (slot.payload == nullptr) return false;
  std::memcpy(slot.payload, &record, sizeof record);
  if (tail_bytes != 0) std::memcpy(slot.payload + sizeof record, tail, tail_bytes);
  ring().commit(slot);
  return true;
}

}  // namespace hotprobe::probe::output
