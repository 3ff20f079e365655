// For the tests of the server and its stores.
#pragma once

#include <algorithm>

#include "profile/file_format.h"
#include "server/limits.h"
#include "server/upload.h"
#include "support/recordings.h"

namespace hotprobe::testing {

constexpr int64_t kUploadTimeS = 1'800'000'000;

inline profile::Recording moved_to(profile::Recording recording, int64_t start_s) {
  const int64_t shift_ns = start_s * kSecond - recording.start_ns;
  for (int64_t* time_ns : {&recording.start_ns, &recording.end_ns}) *time_ns += shift_ns;
  for (profile::Sample& sample : recording.samples) sample.time_ns += shift_ns;
  return recording;
}

inline server::Profile prepared(const profile::Recording& recording, const profile::Labels& labels = {}) {
  const std::string file = profile::encode_file(recording).value();
  return server::prepare({"shop", labels, file, kUploadTimeS}, 1 << 24).value().profiles.at(0);
}

// Weight and count by event, state, labels and stack, whatever the ids.
using Weights = std::map<std::string, std::pair<int64_t, uint64_t>>;

inline void add_weights(Weights& weights, const profile::Recording& recording) {
  for (const profile::Sample& sample : recording.samples) {
    std::string key = fmt::format("{} {}", to_string(sample.event), to_string(sample.state));
    for (const auto& [name, value] : recording.label_sets[sample.labels])
      key += fmt::format(" {}={}", name, value);
    for (const profile::FrameId id : recording.frames_of(sample.stack))
      key += fmt::format(";{}:{}", recording.frames[id].name(), recording.frames[id].line);
    weights[key].first += sample.weight;
    weights[key].second += sample.count;
  }
}

inline Weights weights_of(const profile::Recording& recording) {
  Weights weights;
  add_weights(weights, recording);
  return weights;
}

}  // namespace hotprobe::testing
