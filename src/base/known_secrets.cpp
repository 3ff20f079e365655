#include "base/known_secrets.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/bytes.h"
#include "base/secrets.h"
#include "base/text.h"

namespace hotprobe {
namespace {

constexpr size_t kHashedBits = size_t{1} << 28;
constexpr size_t kBitsPerHash = 6;
constexpr size_t kLongStart = 8;

size_t hash_of(std::string_view text) {
  return std::hash<std::string_view>()(text);
}

size_t hash_of_start(std::string_view text, size_t size) {
  return ~hash_of(text.substr(0, size));
}

size_t bit_of(size_t hash, size_t index) {
  return (hash + index * (hash >> 32 | 1)) % kHashedBits;
}

// "default", "Default" or "DEFAULT", but not "dEfaUlt".
bool is_ordinary_word(std::string_view text) {
  constexpr size_t kLongestWord = 12;
  const auto is_lower = [](uint8_t c) { return std::islower(c) != 0; };
  const auto is_upper = [](uint8_t c) { return std::isupper(c) != 0; };
  return text.size() <= kLongestWord &&
         (std::ranges::all_of(text, is_upper) ||
          std::ranges::all_of(text.substr(is_upper(text[0]) ? 1 : 0), is_lower));
}

// Of a secret that was found between these. "Unexpected token: function" is a sentence.
Evidence strength_between(std::string_view before, std::string_view after) {
  if (after.starts_with('@')) return Evidence::strong;
  return before.ends_with(": ") ? Evidence::weak
                                : strength_of(before.substr(before.find_last_of("&;?,") + 1));
}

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

Evidence strength_of(std::string_view name) {
  constexpr std::array kParts{"pass", "pw", "secret", "credential", "api", "access", "priv", "master"};
  const std::string lower = to_lower(name);
  return std::ranges::any_of(kParts, [&](const char* part) { return lower.contains(part); })
             ? Evidence::strong
             : Evidence::weak;
}

void KnownSecrets::Hashed::set(size_t hash) {
  for (size_t index = 0; index < kBitsPerHash; ++index) bits_[bit_of(hash, index)] = true;
}

bool KnownSecrets::Hashed::test(size_t hash) const {
  for (size_t index = 0; index < kBitsPerHash; ++index) {
    if (!bits_[bit_of(hash, index)]) return false;
  }
  return true;
}

void KnownSecrets::Hashed::add(std::string_view secret) {
  bits_.resize(kHashedBits);
  sizes_.set(secret.size());
  set(hash_of(secret));
  set(hash_of_start(secret, kShortest));
  set(hash_of_start(secret, kLongStart));
}

bool KnownSecrets::Hashed::contains(std::string_view text) const {
  return text.size() <= kLongest && sizes_[text.size()] && test(hash_of(text));
}

size_t KnownSecrets::Hashed::match(std::string_view text, bool is_cut) const {
  if (bits_.empty() || !test(hash_of_start(text, kShortest))) return 0;
  const bool may_go_on = is_cut && (sizes_ >> text.size()).any();
  if (may_go_on && (text.size() < kLongStart || test(hash_of_start(text, kLongStart)))) return text.size();
  size_t size = std::min(text.size(), kLongest);
  while (size > 0 && !contains(text.substr(0, size))) --size;
  return size;
}

void KnownSecrets::add(std::string_view secret, Evidence evidence) {
  secret = secret.substr(0, kLongest);
  if (evidence == Evidence::none || secret.size() < kShortest || exact_.contains(secret)) return;
  if (evidence == Evidence::weak && is_ordinary_word(secret)) return;
  if (exact_.size() < kMaxExact) {
    exact_.emplace(secret);
  } else {
    hashed_.add(secret);
  }
  starts_.set(start_hash(secret));
  for (const std::string_view scheme : {"Bearer ", "Basic "}) {
    if (secret.starts_with(scheme)) add(secret.substr(scheme.size()));
  }
}

bool KnownSecrets::contains(std::string_view text) const {
  return exact_.contains(text) || hashed_.contains(text);
}

void KnownSecrets::add_from(std::string_view text, bool is_cut) {
  if (!text.contains('=') && !text.contains(':')) return;
  const std::string masked = mask_named(text, is_cut);
  if (masked == text) return;
  // What is left of the text lies between the masks, and the secrets lie between those pieces.
  std::string_view pieces = masked;
  for (size_t gap = pieces.find(kMasked); gap != npos && gap <= text.size(); gap = pieces.find(kMasked)) {
    const std::string_view before = text.substr(0, gap);
    text.remove_prefix(gap);
    pieces.remove_prefix(gap + kMasked.size());
    const size_t size = pieces.contains(kMasked) ? text.find(pieces.substr(0, pieces.find(kMasked)), 1)
                                                 : text.size() - pieces.size();
    if (size > text.size()) return;
    add(text.substr(0, size), strength_between(before, text.substr(size)));
    text.remove_prefix(size);
  }
}

std::string KnownSecrets::mask(std::string_view text, bool is_cut) const {
  // Names come second: they may mask only a part of a known secret, and its rest would not be found.
  std::string masked;
  size_t copied = 0;
  for (size_t at = 0; !exact_.empty() && at + kShortest <= text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (!starts_.test(start_hash(rest))) continue;
    const size_t size = std::max(match(exact_, rest, is_cut), hashed_.match(rest, is_cut));
    if (size == 0) continue;
    if (at >= copied) masked.append(text.substr(copied, at - copied)).append(kMasked);
    copied = std::max(copied, at + size);
  }
  return mask_named(masked.append(text.substr(copied)), is_cut);
}

}  // namespace hotprobe
