#include "clr/object_copy.h"

#include <sys/resource.h>

#include "clr/os.h"
#include "clr/output.h"

namespace hotprobe::probe {
namespace {

// A stale word of a stack can point at memory that the collector is just giving back. So the kernel does the
// reading, as a write to a file in memory: a bad address then cuts the write short, and faults nobody. Unlike
// process_vm_readv, no seccomp filter refuses that, and it takes little time for each address. A write locks
// its file, so each copier has its own, or a thread would wait in the handler for one that has lost its core.
struct KernelReader {
  int file;

  size_t operator()(std::span<const wire::ReadRequest> requests, char* out) const {
    const long count = system_call(SYS_pwritev, file, requests.data(), requests.size(), 0, 0);
    return count > 0 ? std::max(system_call(SYS_pread64, file, out, count, 0), 0L) : 0;
  }
};

constinit std::array<int, wire::kCopiers> files{};
constinit size_t file_count = 0;
// The handler's stack has no room for these. Only the pages that are touched take memory.
constinit std::array<wire::ObjectCopier<KernelReader>, wire::kCopiers> copiers{};
constinit std::array<std::atomic<bool>, wire::kCopiers> in_use{};
constinit wire::InheritedRules inherited_rules{};

size_t take_copier() {
  for (size_t index = 0; index < file_count; ++index) {
    if (!in_use[index].exchange(true, std::memory_order_acquire)) return index;
  }
  return wire::kCopiers;
}

}  // namespace

void ObjectCopy::add_copier(int file) {
  if (file < 0) return;
  // A write past this limit would end the process.
  rlimit file_size{};
  system_call(SYS_getrlimit, RLIMIT_FSIZE, &file_size);
  if (file_size.rlim_cur >= wire::kMaxBatchBytes && file_count < files.size()) {
    files[file_count++] = file;
  } else {
    system_call(SYS_close, file);
  }
}

void ObjectCopy::close() {
  while (file_count > 0) system_call(SYS_close, files[--file_count]);
  for (std::atomic<uint64_t>& entry : inherited_rules) {
    if (entry.load(std::memory_order_relaxed) != 0) entry = 0;
  }
}

bool ObjectCopy::is_wanted() {
  return file_count > 0 && output::copy_plan().generation != 0;
}

ObjectCopy::ObjectCopy(const wire::CopyStart& start)
    : copier_(start.thread != 0 && is_wanted() ? take_copier() : wire::kCopiers) {
  if (copier_ == wire::kCopiers) return;
  bytes_ = copiers[copier_].copy(output::copy_plan(), inherited_rules, {files[copier_]}, start);
}

ObjectCopy::~ObjectCopy() {
  if (copier_ < wire::kCopiers) in_use[copier_].store(false, std::memory_order_release);
}

}  // namespace hotprobe::probe
