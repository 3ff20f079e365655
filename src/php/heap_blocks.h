// The blocks that PHP's allocator has handed out, by its own maps and lists.
#pragma once

#include <array>
#include <functional>

#include "php/heap_copy.h"

namespace hotprobe::php {

class HeapBlocks {
 public:
  struct Block {
    uint32_t number = 0;
    uint64_t address = 0;
    std::string_view bytes;
  };

  // The copy must outlive it.
  static Result<HeapBlocks> list(HeapCopy& copy);

  // Numbers are below this. Free slots have one too.
  uint32_t count() const { return static_cast<uint32_t>(is_free_.size()); }
  // The one that holds this address, if that is in use.
  std::optional<Block> at(uint64_t address) const;
  void for_each(const std::function<void(const Block&)>& visit) const;

 private:
  static constexpr size_t kPages = 512;
  // Pages with slots of one size.
  struct Run {
    uint32_t first_number = 0;
    uint32_t slots = 0;
    uint64_t offset = 0;
    uint64_t slot_bytes = 0;
  };
  struct Area {
    HeapCopy::Region region;
    std::vector<Run> runs;
    std::array<uint16_t, kPages> run_of_page{};  // from 1
  };

  void add_run(Area& area, uint64_t offset, uint64_t slot_bytes, uint32_t slots);
  void add_chunk(Area& area, size_t map_offset);

  std::vector<Area> areas_;
  std::vector<bool> is_free_;
};

}  // namespace hotprobe::php
