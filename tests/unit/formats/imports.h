// For the tests of the readers of other tools' files.
#pragma once

#include <map>

#include "formats/input.h"
#include "formats/output.h"
#include "profile/merger.h"
#include "support/runtime_tables.h"

namespace hotprobe::formats {

using Weights = std::map<std::string, int64_t>;
using Writer = Result<>(const profile::Recording&, std::optional<profile::Event>, const Sink&);

inline std::string written(Writer write, const profile::Recording& recording,
                           std::optional<profile::Event> event = {}) {
  std::string bytes;
  const Result<> result = write(recording, event, [&](std::string_view part) -> Result<> {
    bytes += part;
    return {};
  });
  return result ? bytes : result.error().message;
}

inline Result<profile::Recording> decoded(std::string_view bytes) {
  profile::Merger merger;
  HP_CHECK(decode_profile(bytes, testing::importers(), [&](profile::Recording&& chunk) -> Result<> {
    merger.add(std::move(chunk));
    return {};
  }));
  return std::move(merger).take();
}

inline std::string error_of(std::string_view bytes) {
  const Result<profile::Recording> recording = decoded(bytes);
  return recording ? "accepted" : recording.error().message;
}

inline Weights weights_of(const profile::Recording& recording, profile::Event event = profile::Event::cpu,
                          bool with_lines = false) {
  Weights weights;
  for (const profile::Sample& sample : recording.samples) {
    std::string stack;
    for (const profile::FrameId id : recording.frames_of(sample.stack)) {
      const profile::Frame& frame = recording.frames[id];
      stack += (stack.empty() ? "" : ";") + frame.name();
      if (with_lines) stack += fmt::format(" {} {}:{}", frame.module, frame.file, frame.line);
    }
    if (sample.event == event) weights[stack] += sample.weight;
  }
  return weights;
}

inline std::vector<uint32_t> counts_of(const profile::Recording& recording,
                                       profile::Event event = profile::Event::cpu) {
  std::vector<uint32_t> counts;
  for (const profile::Sample& sample : recording.samples) {
    if (sample.event == event) counts.push_back(sample.count);
  }
  return counts;
}

}  // namespace hotprobe::formats
