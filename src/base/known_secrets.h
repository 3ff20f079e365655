// Values that are known to be secrets, so that they can be masked where no name gives them away.
#pragma once

#include <bitset>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace hotprobe {

// How sure it is that a value is a secret.
enum class Evidence : uint8_t { none, weak, strong };

// Of the name of a secret. A $password is one; a $token or a $sortingKey is often only a word.
Evidence strength_of(std::string_view name);

// It forgets none, and its memory is bounded: past some tens of millions it masks more and more other text.
class KnownSecrets {
 public:
  // A shorter value would be found in all sorts of text, and guessed from the gaps.
  static constexpr size_t kShortest = 4;
  static constexpr size_t kLongest = 256;      // of a longer one, this much is kept
  static constexpr size_t kMaxExact = 50'000;  // of later ones, only hashes are kept

  // Weak evidence does not make a secret of an ordinary word.
  void add(std::string_view secret, Evidence evidence = Evidence::strong);
  // Adds what mask_secrets() masks in it. `is_cut` says that the text goes on.
  void add_from(std::string_view text, bool is_cut);

  bool contains(std::string_view text) const;
  // Beyond mask_secrets(), it masks each known secret, and the start of one at the end of a text that is cut.
  std::string mask(std::string_view text, bool is_cut = false) const;

 private:
  // A Bloom filter of secrets, and of their starts.
  class Hashed {
   public:
    void add(std::string_view secret);
    bool contains(std::string_view text) const;
    // The size of the longest secret that the text starts with, or 0.
    size_t match(std::string_view text, bool is_cut) const;

   private:
    void set(size_t hash);
    bool test(size_t hash) const;

    std::vector<bool> bits_;
    std::bitset<kLongest + 1> sizes_;
  };

  std::set<std::string, std::less<>> exact_;
  Hashed hashed_;
  std::bitset<1 << 16> starts_;  // by a hash of the first kShortest bytes
};

}  // namespace hotprobe
