#include "base/known_secrets.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/secrets.h"

namespace hotprobe {
namespace {

constexpr size_t npos = std::string_view::npos;

size_t start_hash(std::string_view text) {
  static_assert(KnownSecrets::kShortest == sizeof(uint32_t));
  return ByteReader(text).read<uint32_t>() * 0x9E3779B1U >> 16;
}

// A URL that is cut inside its password lacks the "@" by which that is known.
std::string mask_named(std::string_view text, bool is_cut) {
  const size_t scheme = is_cut ? text.rfind("://") : npos;
  if (scheme == npos || text.find_first_of("/@ ", scheme + 3) != npos || text.find(':', scheme + 3) == npos)
    return mask_secrets(text);
  std::string masked = mask_secrets(std::string(text) + '@');
  if (masked.ends_with('@')) masked.pop_back();
  return masked;
}

// The size of the longest secret that the text starts with, or 0.
size_t match(const auto& secrets, std::string_view text, bool is_cut) {
  if (const auto next = secrets.lower_bound(text); is_cut && next != secrets.end() && next->starts_with(text))
    return text.size();
  for (auto next = secrets.upper_bound(text); next != secrets.begin(); next = secrets.upper_bound(text)) {
    const std::string& before = *--next;
    if (text.starts_with(before)) return before.size();
    text = {text.begin(), std::ranges::mismatch(text, before).in1};
  }
  return 0;
}

}  // namespace

void KnownSecrets::add(std::string_view secret) {
  secret = secret.substr(0, kLongest);
  if (secret.size() < kShortest || recent_.contains(secret)) return;
  if (recent_.size() >= kFewestKept) older_ = std::exchange(recent_, {});
  recent_.emplace(secret);
  starts_.set(start_hash(secret));
  for (const std::string_view scheme : {"Bearer ", "Basic "}) {
    if (secret.starts_with(scheme)) add(secret.substr(scheme.size()));
  }
}

void KnownSecrets::add_from(std::string_view text, bool is_cut) {
  if (!text.contains('=') && !text.contains(':')) return;
  const std::string masked = mask_named(text, is_cut);
  if (masked == text) return;
  // What is left of the text lies between the masks, and the secrets lie between those pieces.
  std::string_view pieces = masked;
  for (size_t gap = pieces.find(kMasked); gap != npos && gap <= text.size(); gap = pieces.find(kMasked)) {
    text.remove_prefix(gap);
    pieces.remove_prefix(gap + kMasked.size());
    const size_t size = pieces.contains(kMasked) ? text.find(pieces.substr(0, pieces.find(kMasked)), 1)
                                                 : text.size() - pieces.size();
    if (size > text.size()) return;
    add(text.substr(0, size));
    text.remove_prefix(size);
  }
}

std::string KnownSecrets::mask(std::string_view text, bool is_cut) const {
  // Names come second: they may mask only a part of a known secret, and its rest would not be found.
  std::string masked;
  size_t copied = 0;
  for (size_t at = 0; !recent_.empty() && at + kShortest <= text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (!starts_.test(start_hash(rest))) continue;
    const size_t size = std::max(match(recent_, rest, is_cut), match(older_, rest, is_cut));
    if (size == 0) continue;
    if (at >= copied) masked.append(text.substr(copied, at - copied)).append(kMasked);
    copied = std::max(copied, at + size);
  }
  return mask_named(masked.append(text.substr(copied)), is_cut);
}

}  // namespace hotprobe
