// Spans of the whole process, without a length, for what was seen or done at one moment.
#pragma once

#include "profile/recording.h"

namespace hotprobe::profile {

// A rule has fired.
constexpr std::string_view kTriggerSpan = "trigger";
constexpr const char* kTriggerRule = "rule";
constexpr const char* kTriggerCause = "cause";

// The process has ended. kEndKind is one of the four below.
constexpr std::string_view kEndSpan = "end of the process";
constexpr const char* kEndKind = "kind";
constexpr const char* kEndText = "text";
constexpr const char* kEndOfWorker = "worker";  // is there if the process itself goes on
constexpr std::string_view kEndedWell = "exit";
constexpr std::string_view kEndedInCrash = "crash";
constexpr std::string_view kEndedByOomKill = "oom";
constexpr std::string_view kEndedUnseen = "unknown";

// One search for pending awaits. A kAwaitSpan of the same time follows for each group that it has found.
constexpr std::string_view kAwaitSearchSpan = "search for awaits";
constexpr std::string_view kAwaitSpan = "pending awaits";
constexpr std::string_view kDeadlockSpan = "deadlock";

inline void add_mark(Recording& chunk, std::string_view name, int64_t time_ns, Labels attributes) {
  const auto id = static_cast<LabelSetId>(attributes.empty() ? kNoLabels : chunk.label_sets.size());
  if (id != kNoLabels) chunk.label_sets.push_back(std::move(attributes));
  chunk.spans.push_back({kNoThread, time_ns, time_ns, std::string(name), id});
}

}  // namespace hotprobe::profile
