#include "profile/own_code.h"

#include <fnmatch.h>

#include <algorithm>

namespace hotprobe::profile {
namespace {

bool matches(const Frame& frame, const std::string& pattern) {
  const auto fits = [](const std::string& glob, const std::string& text) {
    return !text.empty() && fnmatch(glob.c_str(), text.c_str(), FNM_NOESCAPE | FNM_CASEFOLD) == 0;
  };
  const std::string start = pattern.contains('*') ? pattern : pattern + '*';
  // A bare word would match the folder that the whole application lies in.
  return fits(start, frame.name()) || fits(start, frame.module) ||
         ((pattern.contains('/') || pattern.contains('.')) && fits('*' + start, frame.file));
}

}  // namespace

bool claim_own_code(std::span<Frame> frames, std::span<const std::string> patterns) {
  if (patterns.empty()) return false;
  bool any = false;
  for (Frame& frame : frames) {
    if (frame.kind == FrameKind::synthetic) continue;
    const bool is_own =
        std::ranges::any_of(patterns, [&](const auto& pattern) { return matches(frame, pattern); });
    frame.owner = is_own ? Owner::application : Owner::library;
    any = any || is_own;
  }
  return any;
}

}  // namespace hotprobe::profile
