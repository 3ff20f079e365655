#include "php/heap_blocks.h"

#include <algorithm>

namespace hotprobe::php {
namespace {

constexpr uint64_t kHeapPage = 4096;
// A chunk's first page has one bit for each page, and then a word for each.
constexpr size_t kUsedBitsBytes = 64;
constexpr uint32_t kSmallRun = 0x8000'0000, kLargeRun = 0x4000'0000, kBinMask = 0x1F, kPagesMask = 0x3FF;
constexpr size_t kMaxBlocks = 1U << 31;

struct Bin {
  uint16_t slot_bytes;
  uint8_t pages;
};
constexpr auto kBins =
    std::to_array<Bin>({{8, 1},    {16, 1},   {24, 1},   {32, 1},   {40, 1},   {48, 1},  {56, 1},  {64, 1},
                        {80, 1},   {96, 1},   {112, 1},  {128, 1},  {160, 1},  {192, 1}, {224, 1}, {256, 1},
                        {320, 5},  {384, 3},  {448, 1},  {512, 1},  {640, 5},  {768, 3}, {896, 2}, {1024, 2},
                        {1280, 5}, {1536, 3}, {1792, 7}, {2048, 4}, {2560, 5}, {3072, 3}});

// It follows the heap's own structure, whose size differs between versions. Its first word says that the
// first page is a run of one.
std::optional<size_t> find_page_map(HeapCopy& copy) {
  constexpr size_t kLatest = 1024;
  const HeapPlace& heap = copy.owner().place;
  const uint64_t chunk = heap.address / kHeapChunkBytes * kHeapChunkBytes;
  for (size_t at = heap.address - chunk + heap.taken_offset + 2 * kUsedBitsBytes; at < kLatest;
       at += sizeof(uint64_t)) {
    if (copy.read<uint32_t>(chunk + at) == (kLargeRun | 1) &&
        (copy.read(chunk + at - kUsedBitsBytes) & 1) != 0)
      return at;
  }
  return std::nullopt;
}

}  // namespace

void HeapBlocks::add_run(Area& area, uint64_t offset, uint64_t slot_bytes, uint32_t slots) {
  area.runs.push_back({count(), slots, offset, slot_bytes});
  is_free_.resize(is_free_.size() + slots);
}

void HeapBlocks::add_chunk(Area& area, size_t map_offset) {
  const std::string_view head = area.region.bytes;
  for (size_t page = 1, pages = 0; page < kPages; page += std::max<size_t>(pages, 1)) {
    const bool is_used = (field<uint8_t>(head, map_offset - kUsedBitsBytes + page / 8) >> page % 8 & 1) != 0;
    const auto entry = field<uint32_t>(head, map_offset + page * sizeof(uint32_t));
    const bool is_small = (entry & kSmallRun) != 0 && (entry & kBinMask) < kBins.size();
    pages = !is_used ? 0 : is_small ? kBins[entry & kBinMask].pages : entry & kPagesMask;
    if (pages == 0 || page + pages > kPages) continue;
    const uint64_t slot_bytes = is_small ? kBins[entry & kBinMask].slot_bytes : pages * kHeapPage;
    add_run(area, page * kHeapPage, slot_bytes, pages * kHeapPage / slot_bytes);
    std::fill_n(area.run_of_page.begin() + page, pages, area.runs.size());
  }
}

Result<HeapBlocks> HeapBlocks::list(HeapCopy& copy) {
  const std::optional<size_t> map_offset = find_page_map(copy);
  if (!map_offset) return fail("its allocator has a layout that hotprobe does not know");
  HeapBlocks blocks;
  for (const HeapCopy::Region& region : copy.regions()) {
    if (blocks.count() > kMaxBlocks) return fail("its heap has more than {} blocks", kMaxBlocks);
    Area& area = blocks.areas_.emplace_back(Area{region});
    if (!region.is_huge) blocks.add_chunk(area, *map_offset);
    if (region.is_huge && !region.bytes.empty()) blocks.add_run(area, 0, region.bytes.size(), 1);
  }
  const HeapPlace& heap = copy.owner().place;
  for (size_t bin = 0; bin < kBins.size(); ++bin) {
    const uint64_t list = heap.address + heap.taken_offset - (kBins.size() - bin) * sizeof(uint64_t);
    for (auto slot = blocks.at(copy.read(list)); slot; slot = blocks.at(field(slot->bytes, 0)))
      blocks.is_free_[slot->number] = true;
  }
  return blocks;
}

std::optional<HeapBlocks::Block> HeapBlocks::at(uint64_t address) const {
  const auto after =
      std::ranges::upper_bound(areas_, address, {}, [](const Area& area) { return area.region.address; });
  if (after == areas_.begin()) return std::nullopt;
  const auto& [region, runs, run_of_page] = after[-1];
  const uint64_t offset = address - region.address;
  if (offset >= region.bytes.size() || region.bytes.size() < kHeapPage) return std::nullopt;
  const size_t index = region.is_huge ? 1 : run_of_page[offset / kHeapPage];
  if (index == 0) return std::nullopt;
  const Run& run = runs[index - 1];
  const uint64_t slot = (offset - run.offset) / run.slot_bytes;
  if (slot >= run.slots || is_free_[run.first_number + slot]) return std::nullopt;
  const uint64_t start = run.offset + slot * run.slot_bytes;
  return Block{static_cast<uint32_t>(run.first_number + slot), region.address + start,
               region.bytes.substr(start, run.slot_bytes)};
}

void HeapBlocks::for_each(const std::function<void(const Block&)>& visit) const {
  for (const Area& area : areas_) {
    for (const Run& run : area.runs) {
      for (uint32_t slot = 0; slot < run.slots; ++slot) {
        if (const auto block = at(area.region.address + run.offset + slot * run.slot_bytes)) visit(*block);
      }
    }
  }
}

}  // namespace hotprobe::php
