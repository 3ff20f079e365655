#include "dotnet/objects/heap_scan.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"

namespace hotprobe::dotnet::objects {
namespace {

constexpr size_t kMaxFound = 4'000'000;
constexpr unsigned kVerdictBits = 15;

bool lies_in(std::span<const AddressRange> sorted, uint64_t address) {
  const auto after = std::ranges::upper_bound(sorted, address, {}, &AddressRange::end);
  return after != sorted.end() && after->contains(address);
}

// .NET 6 takes its heap in segments, between which anything may be mapped. Each begins with a record of
// itself.
bool is_segment(const Memory& memory, const AddressRange& range) {
  constexpr uint64_t kFirstObject = 32;
  return memory.value(range.start + kFirstObject) - range.start < kScanBlockBytes &&
         memory.value(range.start + 8) > range.start;
}

class Scanner {
 public:
  Scanner(Clr& clr, const target::Process& process, const std::function<bool(const Type&)>& is_wanted)
      : clr_(clr),
        is_wanted_(is_wanted),
        pid_(process.pid()),
        page_map_(openat(process.folder(), "pagemap", O_RDONLY | O_CLOEXEC)) {}

  // Returns where objects can be.
  std::vector<AddressRange> plan(std::span<const target::Mapping> maps) {
    const AddressRange heap = clr_.heap();
    std::vector<AddressRange> inside, outside, between_segments;
    for (const target::Mapping& mapping : maps) {
      if (!mapping.writable) continue;
      const AddressRange range{std::max(mapping.start, heap.start), std::min(mapping.end, heap.end)};
      const bool is_inside = range.start < range.end && mapping.inode == 0;
      if (is_inside) inside.push_back(range);
      if (!is_inside || range.start != mapping.start || range.end != mapping.end)
        outside.push_back({mapping.start, mapping.end});
      if (!is_inside || !is_segment(clr_.memory(), range))
        between_segments.push_back({mapping.start, mapping.end});
    }
    const bool has_segments = std::ranges::any_of(
        inside, [&](const auto& range) { return !lies_in(between_segments, range.start); });
    without_types_ = has_segments ? AddressRange() : heap;
    with_types_ = has_segments ? between_segments : outside;
    if (!with_types_.empty()) around_types_ = {with_types_.front().start, with_types_.back().end};
    return inside;
  }

  // Reading a page that is not in memory would bring it there.
  void scan(uint64_t start, uint64_t end, std::vector<uint64_t>& found) {
    const uint64_t count = (end - start) / page_bytes_;
    std::vector<uint64_t> pages(count, kPresent);
    std::ignore =
        pread(page_map_.get(), pages.data(), count * 8, static_cast<off_t>(start / page_bytes_ * 8));
    for (uint64_t first = 0, last = 0; first < count; first = last + 1) {
      for (last = first; last < count && (pages[last] & kPresent) != 0;) ++last;
      if (last < count && (pages[last] & kSwapped) != 0) has_met_swap_ = true;
      if (last > first) scan_resident(start + first * page_bytes_, (last - first) * page_bytes_, found);
    }
  }

  bool has_met_swap() const { return has_met_swap_; }

 private:
  static constexpr uint64_t kPresent = uint64_t{1} << 63;
  static constexpr uint64_t kSwapped = uint64_t{1} << 62;

  // The system call is twice as fast as the file, but the probe may have handed over only that.
  size_t read_block(uint64_t start, uint64_t size) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address of the other process
    const iovec local{words_.data(), size}, remote{reinterpret_cast<void*>(start), size};
    const ssize_t count = process_vm_readv(pid_, &local, 1, &remote, 1, 0);
    return count >= 0 ? count : clr_.memory().read(start, {reinterpret_cast<char*>(words_.data()), size});
  }

  void scan_resident(uint64_t start, uint64_t size, std::vector<uint64_t>& found) {
    const size_t count = read_block(start, size) / 8;
    const uint64_t* words = words_.data();
    const AddressRange around = around_types_, without = without_types_;
    for (size_t index = 0; index < count; ++index) {
      const uint64_t word = words[index];
      if (around.contains(word) && !without.contains(word) && is_wanted_type(word & ~uint64_t{3}))
        found.push_back(start + 8 * index);
    }
  }

  // A verdict is the type's address, with the answer in its lowest bit.
  bool is_wanted_type(uint64_t address) {
    uint64_t& verdict = verdicts_[address * 0x9E3779B97F4A7C15 >> (64 - kVerdictBits)];
    if ((verdict & ~uint64_t{1}) != address) {
      if (!lies_in(with_types_, address)) return false;
      const TypeRef type = clr_.types().type_at(address);
      verdict = address | (type && is_wanted_(*type) ? 1 : 0);
    }
    return (verdict & 1) != 0;
  }

  Clr& clr_;
  const std::function<bool(const Type&)>& is_wanted_;
  pid_t pid_;
  Fd page_map_;
  uint64_t page_bytes_ = sysconf(_SC_PAGESIZE);
  std::vector<AddressRange> with_types_;
  AddressRange around_types_, without_types_;
  std::vector<uint64_t> words_ = std::vector<uint64_t>(kScanBlockBytes / 8);
  std::vector<uint64_t> verdicts_ = std::vector<uint64_t>(size_t{1} << kVerdictBits);
  bool has_met_swap_ = false;
};

}  // namespace

bool is_heap_mapping(const Clr& clr, const target::Mapping& mapping, bool has_segments) {
  return mapping.inode == 0 && clr.heap().contains(mapping.start) &&
         (!has_segments || (mapping.writable && is_segment(clr.memory(), {mapping.start, mapping.end})));
}

bool has_heap_segments(const Clr& clr, std::span<const target::Mapping> maps) {
  return std::ranges::any_of(
      maps, [&](const target::Mapping& mapping) { return is_heap_mapping(clr, mapping, true); });
}

Result<HeapScan> scan_heap(Clr& clr, const target::Process& process,
                           const std::function<bool(const Type&)>& is_wanted,
                           const std::function<bool()>& should_stop, uint64_t from) {
  HP_TRY(const std::vector<target::Mapping> maps, process.maps());
  Scanner scanner(clr, process, is_wanted);
  HeapScan scan;
  for (const AddressRange& range : scanner.plan(maps)) {
    for (uint64_t start = std::max(range.start, from); start < range.end && scan.is_complete;
         start += kScanBlockBytes) {
      scanner.scan(start, std::min(range.end, start + kScanBlockBytes), scan.addresses);
      scan.is_complete = scan.addresses.size() < kMaxFound && !should_stop();
      if (!scan.is_complete) scan.stopped_at = std::min(range.end, start + kScanBlockBytes);
    }
  }
  scan.is_complete = scan.is_complete && !scanner.has_met_swap();
  return scan;
}

}  // namespace hotprobe::dotnet::objects
