// Values that are known to be secrets, so that they can be masked where no name gives them away.
#pragma once

#include <bitset>
#include <set>
#include <string>
#include <string_view>

namespace hotprobe {

class KnownSecrets {
 public:
  // A shorter value would be found in all sorts of text, and guessed from the gaps.
  static constexpr size_t kShortest = 4;
  static constexpr size_t kLongest = 256;        // of a longer one, this much is kept
  static constexpr size_t kFewestKept = 50'000;  // the latest

  void add(std::string_view secret);
  // Adds what mask_secrets() masks in it. `is_cut` says that the text goes on.
  void add_from(std::string_view text, bool is_cut);

  bool contains(std::string_view text) const { return recent_.contains(text) || older_.contains(text); }
  // Beyond mask_secrets(), it masks each known secret, and the start of one at the end of a text that is cut.
  std::string mask(std::string_view text, bool is_cut = false) const;

 private:
  using Set = std::set<std::string, std::less<>>;

  Set recent_;
  Set older_;
  std::bitset<1 << 16> starts_;  // by a hash of the first kShortest bytes
};

}  // namespace hotprobe
