#include "clr/object_copy.h"

#include <sys/resource.h>

#include "clr/os.h"
#include "clr/output.h"

namespace hotprobe::probe {
namespace {

static_assert(wire::kMaxBatchBytes <= wire::kScratchBytes);

constinit long shared_file = -1;

// A stale word of a stack can point at memory that the collector is just giving back. So the kernel does the
// reading, as a write to the shared memory's file: a bad address then cuts the write short, and faults
// nobody. Unlike process_vm_readv, no seccomp filter refuses that, and it takes little time for each address.
struct KernelReader {
  uint64_t scratch_offset;

  size_t operator()(std::span<const wire::ReadRequest> requests, char* out) const {
    const long count =
        system_call(SYS_pwritev, shared_file, requests.data(), requests.size(), scratch_offset, 0);
    if (count <= 0) return 0;
    std::memcpy(out, output::shared_at(scratch_offset), count);
    return count;
  }
};

// The handler's stack has no room for these. Only the pages that are touched take memory.
constinit std::array<wire::ObjectCopier<KernelReader>, wire::kCopiers> copiers{};
constinit std::array<std::atomic<bool>, wire::kCopiers> in_use{};
constinit wire::InheritedRules inherited_rules{};

size_t take_copier() {
  size_t index = 0;
  while (index < in_use.size() && in_use[index].exchange(true, std::memory_order_acquire)) ++index;
  return index;
}

}  // namespace

void ObjectCopy::open(int memory_fd) {
  shared_file = memory_fd;
  for (std::atomic<uint64_t>& entry : inherited_rules) {
    if (entry.load(std::memory_order_relaxed) != 0) entry = 0;
  }
  // A write past this limit would end the process.
  rlimit file_size{};
  system_call(SYS_getrlimit, RLIMIT_FSIZE, &file_size);
  if (file_size.rlim_cur < wire::kRingOffset) close();
}

void ObjectCopy::close() {
  if (shared_file >= 0) system_call(SYS_close, shared_file);
  shared_file = -1;
}

bool ObjectCopy::is_wanted() {
  return shared_file >= 0 && output::copy_plan().generation != 0;
}

ObjectCopy::ObjectCopy(const wire::CopyStart& start)
    : copier_(start.thread != 0 && is_wanted() ? take_copier() : wire::kCopiers) {
  if (copier_ == wire::kCopiers) return;
  bytes_ = copiers[copier_].copy(output::copy_plan(), inherited_rules,
                                 {wire::kScratchOffset + copier_ * wire::kScratchBytes}, start);
}

ObjectCopy::~ObjectCopy() {
  if (copier_ < wire::kCopiers) in_use[copier_].store(false, std::memory_order_release);
}

}  // namespace hotprobe::probe
