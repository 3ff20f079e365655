// The heap of one thread as it was at one moment, with the engine's own pointers into it.
#pragma once

#include <algorithm>
#include <map>
#include <unordered_map>

#include "php/heap_usage.h"

namespace hotprobe::php {

struct HeapOwner {
  const Layout* layout = nullptr;
  Globals globals;
  HeapPlace place;
  Range statics;  // the program's variables, among them those of its extensions
};

class HeapCopy {
 public:
  // A chunk, or a huge block.
  struct Region {
    uint64_t address = 0;
    std::string_view bytes;
    bool is_huge = false;
  };
  // Tables of the engine, by their distance from the top of its stack.
  enum class Table : uint8_t { constants = 8, classes = 16, functions = 24 };

  // The memory must outlive it.
  HeapCopy(Memory& live, const HeapOwner& owner) : live_(live), owner_(owner) {}

  // How much a copy would take now.
  Result<uint64_t> measure();
  // So that copy() need not wait for pages.
  void reserve(uint64_t bytes) { buffer_.resize(std::max(buffer_.size(), bytes + bytes / 8)); }
  // So that the next attempt has them too. The regions go with it.
  void swap_buffer(std::string& other) {
    regions_.clear();
    buffer_.swap(other);
  }
  Result<> copy(uint64_t most_bytes);

  const HeapOwner& owner() const { return owner_; }
  const std::vector<Region>& regions() const { return regions_; }
  // Exactly that many, or none. What was not copied is read now: that is compiled code, which does not
  // change.
  std::string_view bytes(uint64_t address, uint64_t size);
  template <typename T = uint64_t>
  T read(uint64_t address) {
    const std::string_view found = bytes(address, sizeof(T));
    return found.empty() ? T() : field<T>(found, 0);
  }
  std::string text(uint64_t string);

  // The used part of a zend_array's data.
  Range entries_of(uint64_t array);
  Range entries_of(Table table);
  Range pointer_map();

 private:
  Result<std::vector<std::pair<Range, bool>>> list_regions();
  std::string read_live(Range range);
  void keep(Range range);

  Memory& live_;
  HeapOwner owner_;
  std::string buffer_;
  std::vector<Region> regions_;  // by address
  std::multimap<uint64_t, std::string> kept_;
  std::unordered_map<uint64_t, std::string>
      pages_;  // each with the next, so that a structure is in one piece
  size_t outside_bytes_ = 0;
};

constexpr uint64_t kCompilerBytes = 768;

}  // namespace hotprobe::php
