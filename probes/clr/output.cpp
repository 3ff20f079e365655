#include "clr/output.h"

#include <sys/mman.h>

#include "clr/os.h"

namespace hotprobe::probe::output {
namespace {

constinit char* memory = nullptr;
constinit wire::RingWriter writer;
constinit std::atomic<bool> admitting = false;
constinit std::atomic<int> visits = 0;

}  // namespace

bool open(int memory_fd, uint64_t ring_bytes) {
  const uint64_t size = wire::kRingOffset + ring_bytes;
  const long address =
      system_call(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, memory_fd, 0);
  if (address < 0) return false;
  system_call(SYS_madvise, address, size, MADV_DONTFORK);
  memory = reinterpret_cast<char*>(address);
  writer.open({&page().read_position, memory + wire::kRingOffset, ring_bytes});
  admitting = true;
  return true;
}

bool close_to_visits(int64_t limit_ns) {
  admitting = false;
  return wait_until(limit_ns, [] { return visits == 0; });
}

void unmap() {
  if (memory != nullptr) system_call(SYS_munmap, memory, wire::kRingOffset + writer.capacity());
  memory = nullptr;
}

Visit::Visit() {
  ++visits;
  admitted_ = admitting;
}

Visit::~Visit() {
  --visits;
}

wire::SharedPage& page() {
  return *reinterpret_cast<wire::SharedPage*>(memory);
}
const wire::CopyPlan& copy_plan() {
  return *reinterpret_cast<const wire::CopyPlan*>(memory + wire::kCopyPlanOffset);
}

wire::RingWriter& ring() {
  return writer;
}

bool is_half_full() {
  return writer.unread_bytes() > writer.capacity() / 2;
}

wire::RingWriter::Slot reserve(wire::RecordType type, uint32_t payload_bytes) {
  const bool is_sample = type == wire::RecordType::sample;
  const auto slot =
      writer.reserve(static_cast<uint32_t>(type), payload_bytes, is_sample ? writer.capacity() / 4 : 0);
  if (slot.payload == nullptr) ++(is_sample ? page().dropped_samples : page().dropped_records);
  return slot;
}

}  // namespace hotprobe::probe::output
