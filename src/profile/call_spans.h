// How a recording of calls keeps them: a span for each call and request.
#pragma once

#include <algorithm>

#include "profile/calls.h"
#include "profile/runtime_spans.h"

namespace hotprobe::profile {

// The two attributes that hold values of the program.
constexpr const char* kArguments = "arguments";
constexpr const char* kResult = "result";
constexpr const char* kException = "exception";

// Without the message, which is a value.
inline std::string exception_type(const CallEnd& end) {
  const std::string description = end.result.text();
  return description.substr(0, description.find(": "));
}

inline bool is_call(const Recording& recording, const Span& span) {
  return span.thread != kNoThread && !recording.label_sets[span.attributes].contains(kActivity);
}

inline bool holds_values(const Recording& recording) {
  return holds_calls(recording) && std::ranges::any_of(recording.label_sets, [](const Labels& labels) {
           return labels.contains(kArguments) || labels.contains(kResult);
         });
}

}  // namespace hotprobe::profile
