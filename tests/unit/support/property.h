// Seeded property tests: every run sees the same inputs, and a failure names its seed.
#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace hotprobe::testing {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}
  uint64_t any() { return engine_(); }
  uint64_t below(uint64_t limit) { return engine_() % limit; }
  bool one_in(uint64_t chances) { return below(chances) == 0; }

  std::string bytes(size_t most) {
    std::string out(below(most + 1), '\0');
    for (char& c : out) c = static_cast<char>(any());
    return out;
  }

  std::string text_from(std::string_view alphabet, size_t most) {
    std::string out(below(most + 1), '\0');
    for (char& c : out) c = alphabet[below(alphabet.size())];
    return out;
  }

  // Overwrites a few bytes, and sometimes cuts the end off.
  std::string damaged(std::string bytes) {
    for (uint64_t edits = 1 + below(4); edits > 0 && !bytes.empty(); --edits) {
      bytes[below(bytes.size())] = static_cast<char>(one_in(3) ? 0xFF : any());
    }
    if (one_in(4)) bytes.resize(below(bytes.size() + 1));
    return bytes;
  }

 private:
  std::mt19937_64 engine_;
};

template <typename Property>
void for_seeds(uint64_t count, Property property) {
  for (uint64_t seed = 1; seed <= count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    property(random);
  }
}

}  // namespace hotprobe::testing
