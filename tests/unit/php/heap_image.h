// The memory of a made-up PHP process with one chunk, in which the global $list has an array of strings.
#pragma once

#include "php/heap_copy.h"

namespace hotprobe::php::testing {

class HeapImage final : public Memory {
 public:
  static constexpr uint64_t kBase = 4 << 20, kChunk = kBase + kHeapChunkBytes, kPage = 4096;
  static constexpr Globals kGlobals{kBase, kBase + 4096, kBase + 5120, kBase + 6144};
  static constexpr uint64_t kStrings = 10;

  explicit HeapImage(const Layout& layout)
      : owner{&layout, kGlobals, {kChunk + 64, 272, 304}, {kBase, 8192}} {
    put(kChunk, owner.place.address);
    put(kChunk + 8, kChunk);
    use_page(0, 0x4000'0001);
    use_page(1, 0x8000'0006);  // slots of 56 bytes
    use_page(2, 0x4000'0001);
    const uint64_t array = kChunk + kPage, entries = kChunk + 2 * kPage + 8;
    const auto slot = [&](uint64_t index) { return array + index * 56; };
    put(array, uint64_t{7} << 32 | 1);
    put(array + layout.array_data, entries);
    put(array + layout.array_used, uint32_t{kStrings});
    for (uint64_t index = 0; index < kStrings; ++index) {
      put_string(slot(index + 1), "text");
      put_value(entries + index * kBucketSize, slot(index + 1), Type::string);
    }
    // All other slots are free.
    put(owner.place.address + 32 + 6 * sizeof(uint64_t), slot(kStrings + 1));
    for (uint64_t index = kStrings + 1; index + 1 < kPage / 56; ++index) put(slot(index), slot(index + 1));

    const uint64_t symbols = kBase + kExecutorSymbols, entry = kBase + 16384, name = kBase + 17000;
    put(symbols + layout.array_data, entry);
    put(symbols + layout.array_used, uint32_t{1});
    put_value(entry, array, Type::array);
    put(entry + kBucketKey, name);
    put_string(name, "list");
  }

  size_t copy(std::span<const Range> ranges, char* out) override {
    size_t total = 0;
    for (const Range range : ranges) {
      if (range.address - kBase >= bytes_.size()) break;
      const size_t size = bytes_.copy(out + total, range.size, range.address - kBase);
      total += size;
      if (size < range.size) break;
    }
    return total;
  }

  // Overwrites a word of the engine or of the first pages, with the value or with a pointer to another such
  // word.
  void damage(uint64_t which, uint64_t value) {
    const auto word = [](uint64_t number) {
      return (number % 2 == 0 ? kBase : kChunk) + number / 2 % 1100 * 8;
    };
    put(word(which), value % 2 == 0 ? value : word(value / 2));
  }

  HeapOwner owner;

 private:
  template <typename T>
  void put(uint64_t address, T value) {
    std::memcpy(&bytes_[address - kBase], &value, sizeof(value));
  }
  void put_value(uint64_t address, uint64_t content, Type type) {
    put(address, content);
    put(address + kValueType, type);
  }
  void put_string(uint64_t address, std::string_view text) {
    put(address, uint64_t{6} << 32 | 1);
    put(address + kStringLength, text.size());
    bytes_.replace(address + kStringText - kBase, text.size(), text);
  }
  void use_page(uint64_t page, uint32_t entry) {
    constexpr uint64_t kMap = kChunk + 512;
    put(kMap - 64, (uint64_t{2} << page) - 1);
    put(kMap + page * sizeof(entry), entry);
  }

  std::string bytes_ = std::string(2 * kHeapChunkBytes, '\0');
};

}  // namespace hotprobe::php::testing
