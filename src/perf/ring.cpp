#include "perf/ring.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "base/bytes.h"

namespace hotprobe::perf {

void Ring::Unmap::operator()(char* start) const {
  munmap(start, size);
}

Result<Ring> Ring::map(Fd event, size_t bytes) {
  const size_t size = bytes + getpagesize();
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (start == MAP_FAILED) return fail_errno("cannot map a perf ring");
  return Ring(std::move(event), {static_cast<char*>(start), Unmap{size}}, bytes);
}

void Ring::drain(const std::function<void(std::string_view record)>& visit) {
  auto* control = reinterpret_cast<perf_event_mmap_page*>(mapping_.get());
  const std::string_view data(mapping_.get() + getpagesize(), bytes_);
  const uint64_t head = std::atomic_ref(control->data_head).load(std::memory_order_acquire);
  std::string joined;
  for (uint64_t tail = control->data_tail; tail < head;) {
    // Records are aligned to 8 bytes, so a header never wraps.
    const std::string_view ahead = data.substr(tail % bytes_);
    const size_t size = ByteReader(ahead).read<perf_event_header>().size;
    if (size == 0) break;
    if (size > ahead.size()) joined.assign(ahead).append(data.substr(0, size - ahead.size()));
    visit(size > ahead.size() ? std::string_view(joined) : ahead.substr(0, size));
    tail += size;
  }
  std::atomic_ref(control->data_tail).store(head, std::memory_order_release);
}

}  // namespace hotprobe::perf
