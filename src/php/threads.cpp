// ZTS keeps each thread's globals in a `tsrm_tls_entry`. To get at it through the thread's registers would
// pause the thread, and the table of all entries has no symbol; so that table is found by its shape.
#include "php/threads.h"

#include <algorithm>
#include <array>
#include <map>

#include "host_arch/abi.h"
#include "target/threads.h"

namespace hotprobe::php {
namespace {

// struct _tsrm_tls_entry of TSRM.c
constexpr size_t kStorage = 0, kCount = 8, kThread = 16, kNext = 24, kEntrySize = 32;
constexpr size_t kMaxEntries = 4096;
constexpr uint32_t kMaxResources = 4096;

class Search {
 public:
  Search(const target::Process& process, const Runtime& runtime) : memory_(process.pid()) {
    const Globals& at = runtime.globals;
    ids_ = {read<uint32_t>(at.executor), read<uint32_t>(at.sapi), read<uint32_t>(at.core),
            read<uint32_t>(at.compiler)};
    for (const uint32_t id : target::list_task_ids(process)) {
      if (const auto task = target::read_task(process, id)) ids_by_ns_id_[task->ns_id] = id;
    }
  }

  // False if no entry hangs on it.
  bool add_table(uint64_t table) {
    size_t entries = 0;
    for (size_t slot = 0; slot < kMaxEntries; ++slot) {
      uint64_t entry = 0;
      if (!copy(table + slot * sizeof(entry), entry)) break;
      for (; entry != 0; entry = read(entry + kNext)) {
        if (entries == kMaxEntries || !add_entry(entry)) return entries > 0;
        ++entries;
      }
    }
    return entries > 0;
  }

  std::vector<uint64_t> words(uint64_t address, uint64_t size) {
    std::vector<uint64_t> found(std::min<uint64_t>(size, 16 << 20) / sizeof(uint64_t));
    const Range range{address, found.size() * sizeof(uint64_t)};
    found.resize(memory_.copy({&range, 1}, reinterpret_cast<char*>(found.data())) / sizeof(uint64_t));
    return found;
  }

  template <typename T = uint64_t>
  T read(uint64_t address) {
    T value{};
    return copy(address, value) ? value : T{};
  }

  std::vector<PhpThread> take_threads() { return std::move(threads_); }

 private:
  template <typename T>
  bool copy(uint64_t address, T& value) {
    if (deadline_.passed()) return false;
    const Range range{address, sizeof(T)};
    return memory_.copy({&range, 1}, reinterpret_cast<char*>(&value)) == sizeof(T);
  }

  bool add_entry(uint64_t address) {
    const auto copied = read<std::array<char, kEntrySize>>(address);
    const std::string_view entry(copied.data(), copied.size());
    const auto count = field<uint32_t>(entry, kCount);
    const uint64_t thread = field(entry, kThread);
    if (count > kMaxResources || count < std::ranges::max(ids_) || std::ranges::min(ids_) == 0 || thread == 0)
      return false;
    const auto resource = [&](size_t which) {
      return read(field(entry, kStorage) + (ids_[which] - 1) * sizeof(uint64_t));
    };
    if (!arch::is_thread_descriptor(thread, [&](uint64_t at) { return read(at); })) return false;
    for (const size_t offset : arch::kThreadIdOffsets) {
      const auto found = ids_by_ns_id_.find(read<uint32_t>(thread + offset));
      if (found == ids_by_ns_id_.end()) continue;
      threads_.push_back({found->second, found->first, {resource(0), resource(1), resource(2), resource(3)}});
      ids_by_ns_id_.erase(found);
      break;
    }
    return true;
  }

  ProcessMemory memory_;
  Deadline deadline_ = Deadline::after(5 * kSecond);  // a target can make the search endless
  std::array<uint32_t, 4> ids_{};
  std::map<uint32_t, uint32_t> ids_by_ns_id_;
  std::vector<PhpThread> threads_;
};

}  // namespace

std::vector<PhpThread> ThreadFinder::find(const target::Process& process, const Runtime& runtime) {
  if (!runtime.build.thread_safe)
    return {{static_cast<uint32_t>(process.pid()), static_cast<uint32_t>(process.ns_pid()), runtime.globals}};
  Search search(process, runtime);
  if (!tables_.empty()) {
    for (const uint64_t variable : tables_) search.add_table(search.read(variable));
    return search.take_threads();
  }
  uint64_t variable = runtime.bss_start;
  for (const uint64_t word : search.words(runtime.bss_start, runtime.bss_size)) {
    // It came from malloc.
    if (word > UINT16_MAX && word % 16 == 0 && search.add_table(word)) tables_.push_back(variable);
    variable += sizeof(word);
  }
  return search.take_threads();
}

bool has_started(const target::Process& process, const Runtime& runtime) {
  return !runtime.sapi.empty() && (runtime.leads_programs || !ThreadFinder().find(process, runtime).empty());
}

}  // namespace hotprobe::php
