#include "php/heap_copy.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace hotprobe::php {
namespace {

constexpr uint64_t kOutsidePage = 4096;
constexpr size_t kMaxRegions = 1 << 16;
constexpr size_t kMaxOutsideBytes = 256 << 20;
constexpr uint64_t kLargestKept = 32 << 20;
constexpr uint64_t kLargestHugeBlock = uint64_t{1} << 40;
constexpr size_t kLongestHeapName = 400;

}  // namespace

std::string HeapCopy::read_live(Range range) {
  std::string bytes(range.size, '\0');
  bytes.resize(live_.copy({&range, 1}, bytes.data()));
  return bytes;
}

// The chunks form a ring. Each begins with its heap and the next chunk. An entry of the list of huge blocks
// has an address, a size and the next entry.
Result<std::vector<std::pair<Range, bool>>> HeapCopy::list_regions() {
  constexpr uint64_t kLinkBytes = 24;
  const HeapPlace& heap = owner_.place;
  const auto changed = fail("the heap changed while it was read");
  std::vector<std::pair<Range, bool>> regions;
  const uint64_t first = heap.address / kHeapChunkBytes * kHeapChunkBytes;
  for (uint64_t chunk = first; regions.empty() || chunk != first;) {
    const std::string head = read_live({chunk, kLinkBytes});
    if (head.size() < kLinkBytes || field(head, 0) != heap.address || chunk % kHeapChunkBytes != 0 ||
        regions.size() == kMaxRegions)
      return changed;
    regions.emplace_back(Range{chunk, kHeapChunkBytes}, false);
    chunk = field(head, 8);
  }
  const std::string list = read_live({heap.address + heap.huge_list_offset, sizeof(uint64_t)});
  for (uint64_t next = list.size() == sizeof(uint64_t) ? field(list, 0) : 0; next != 0;) {
    const std::string entry = read_live({next, kLinkBytes});
    if (entry.size() < kLinkBytes || field(entry, 0) % kHeapChunkBytes != 0 ||
        field(entry, 8) > kLargestHugeBlock || regions.size() == kMaxRegions)
      return changed;
    regions.emplace_back(Range{field(entry, 0), field(entry, 8)}, true);
    next = field(entry, 16);
  }
  std::ranges::sort(regions, {}, [](const auto& region) { return region.first.address; });
  return regions;
}

Result<uint64_t> HeapCopy::measure() {
  HP_TRY(const auto regions, list_regions());
  uint64_t bytes = 0;
  for (const auto& [range, is_huge] : regions) bytes += range.size;
  return bytes;
}

void HeapCopy::keep(Range range) {
  if (range.size == 0 || range.size > kLargestKept || outside_bytes_ > kMaxOutsideBytes) return;
  outside_bytes_ += range.size;
  kept_.emplace(range.address, read_live(range));
}

Result<> HeapCopy::copy(uint64_t most_bytes) {
  regions_.clear();
  kept_.clear();
  pages_.clear();
  outside_bytes_ = 0;
  HP_TRY(const auto regions, list_regions());
  uint64_t total = 0;
  for (const auto& [range, is_huge] : regions) total += range.size;
  if (total > most_bytes)
    return fail("its heap has grown to {}, and hotprobe has no room for that", format_bytes(total));
  if (buffer_.size() < total) buffer_.resize(total);

  keep(owner_.statics);
  // In a thread-safe build, these lie elsewhere.
  if (owner_.globals.executor - owner_.statics.address >= owner_.statics.size) {
    keep({owner_.globals.executor, owner_.layout->executor_size});
    keep({owner_.globals.compiler, kCompilerBytes});
  }
  for (const Table table : {Table::constants, Table::classes, Table::functions}) keep(entries_of(table));
  keep(pointer_map());
  char* out = buffer_.data();
  for (const auto& [range, is_huge] : regions) {
    // One system call copies less than 2 GiB.
    constexpr uint64_t kLargestCopy = 1 << 30;
    for (uint64_t done = 0; done < range.size; done += kLargestCopy) {
      const Range part{range.address + done, std::min(range.size - done, kLargestCopy)};
      if (live_.copy({&part, 1}, out + done) != part.size) return fail("the heap changed while it was read");
    }
    regions_.push_back({range.address, {out, range.size}, is_huge});
    out += range.size;
  }
  return {};
}

std::string_view HeapCopy::bytes(uint64_t address, uint64_t size) {
  const auto part_of = [&](uint64_t start, std::string_view all) {
    return address - start <= all.size() && size <= all.size() - (address - start)
               ? all.substr(address - start, size)
               : "";
  };
  if (address < kOutsidePage || size == 0) return {};
  if (const auto after = std::ranges::upper_bound(regions_, address, {}, &Region::address);
      after != regions_.begin()) {
    if (address - after[-1].address < after[-1].bytes.size())
      return part_of(after[-1].address, after[-1].bytes);
  }
  if (const auto after = kept_.upper_bound(address); after != kept_.begin()) {
    if (const std::string_view found = part_of(std::prev(after)->first, std::prev(after)->second);
        !found.empty())
      return found;
  }
  const uint64_t page = address / kOutsidePage * kOutsidePage;
  if (outside_bytes_ > kMaxOutsideBytes || size > kLargestKept)
    return pages_.contains(page) ? part_of(page, pages_[page]) : "";
  if (size > kOutsidePage) {
    outside_bytes_ += size;
    return part_of(address, kept_.emplace(address, read_live({address, size}))->second);
  }
  const auto [entry, is_new] = pages_.try_emplace(page);
  if (is_new) {
    entry->second = read_live({page, 2 * kOutsidePage});
    outside_bytes_ += 2 * kOutsidePage;
  }
  return part_of(page, entry->second);
}

std::string HeapCopy::text(uint64_t string) {
  if (Type(read<uint8_t>(string + kStringType) & 0xF) != Type::string) return "";
  std::string_view all =
      bytes(string + kStringText, std::min<uint64_t>(read(string + kStringLength), kLongestHeapName));
  return valid_utf8(take_until(all, '\0'));
}

Range HeapCopy::entries_of(uint64_t array) {
  const Layout& layout = *owner_.layout;
  const bool is_packed = (read<uint8_t>(array + kArrayFlags) & kPackedFlag) != 0;
  const bool has_bare_values = is_packed && std::pair(layout.major, layout.minor) >= std::pair(8U, 2U);
  return {read(array + layout.array_data),
          uint64_t{read<uint32_t>(array + layout.array_used)} * (has_bare_values ? kValueSize : kBucketSize)};
}

Range HeapCopy::entries_of(Table table) {
  return entries_of(
      read(owner_.globals.executor + owner_.layout->executor_stack_top - std::to_underlying(table)));
}

// Its base is one less than its start from PHP 8.0 on. Its size and the number of its used entries follow.
Range HeapCopy::pointer_map() {
  if (owner_.layout->compiler_map == 0) return {};
  const uint64_t base = owner_.globals.compiler + owner_.layout->compiler_map;
  return {(read(base) + 1) / sizeof(uint64_t) * sizeof(uint64_t),
          read<uint32_t>(base + 16) * sizeof(uint64_t)};
}

}  // namespace hotprobe::php
