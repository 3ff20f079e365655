// What Pyroscope takes under its default settings, by push and by OTLP alike.
#pragma once

#include <string>

#include "base/text.h"

namespace hotprobe::formats::pyroscope_limits {

// Its rate limiter never lets more than a burst of 2 MiB pass, unpacked and with the labels.
constexpr size_t kRequestBytes = (size_t{2} << 20) - (128 << 10);
constexpr size_t kSamples = 16'000;
// Of a deeper stack it keeps the root end, and so loses where the time went.
constexpr size_t kDepth = 1000;
constexpr size_t kLabels = 30;
constexpr size_t kLabelNameBytes = 1024;

inline std::string label_value(std::string_view text) {
  constexpr size_t kMostBytes = 2048;
  // What is left of a character that is cut becomes U+FFFD, byte by byte.
  constexpr size_t kCutCharacterBytes = 6;
  return valid_utf8(valid_utf8(text).substr(0, kMostBytes - kCutCharacterBytes));
}

// Before version 2 it refuses any other character. A name that begins with _ could be one of its own.
inline std::string label_name(std::string_view name, bool keeps_dots = false) {
  std::string plain(name.substr(0, kLabelNameBytes - 1));
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  for (char& c : plain) {
    if (!is_letter(c) && (c < '0' || c > '9') && (c != '.' || !keeps_dots)) c = '_';
  }
  return plain.empty() || !is_letter(plain[0]) ? "x" + plain : plain;
}

}  // namespace hotprobe::formats::pyroscope_limits
