// What a recording keeps about the workers of a pool: their memory, and the times when none was free.
#pragma once

#include "profile/recording.h"

namespace hotprobe::profile {

// Counters of the worker that uses most. They come together and in this order, the last only if there is one.
constexpr std::string_view kMemoryCounter = "memory-bytes";
constexpr std::string_view kPeakMemoryCounter = "peak-memory-bytes";
constexpr std::string_view kMemoryLimitCounter = "memory-limit-bytes";

// A pool that has next to no worker left for a new request.
struct Saturation {
  std::string pool;
  size_t workers = 0;
  size_t busy = 0;
  size_t in_one_place = 0;
  std::string function;  // where most of them are
  std::string place;     // "in curl_exec from Gateway.php:88"
  bool waiting = false;
  std::optional<size_t> queued;  // connections that no worker has accepted
  std::string limit;             // the setting that keeps it from growing, where that is known
};

// A span of the whole process for each look that has found one.
constexpr std::string_view kSaturationSpan = "saturated pool";
Labels labels_of(const Saturation& pool);
Saturation saturation_from(const Labels& attributes);

// A span of the thread that died of its memory limit. It has its endpoint, and these.
constexpr std::string_view kOutOfMemorySpan = "out of memory";
constexpr const char* kErrorText = "error";
constexpr const char* kErrorMethod = "function";
constexpr const char* kErrorEvidence = "evidence";  // lines

}  // namespace hotprobe::profile
