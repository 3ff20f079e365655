// What the two writers of the Trace Event Format share.
#pragma once

#include <algorithm>

#include "base/clock.h"
#include "base/encoding.h"
#include "profile/recording.h"

namespace hotprobe::formats::chrome {

constexpr std::string_view kStart = R"({"displayTimeUnit":"ms","traceEvents":[)";
constexpr std::string_view kEnd = "]}\n";
// Linux hands out no id from here on, so those that we make up cannot clash.
constexpr uint64_t kFirstMadeUpId = uint64_t{1} << 22;

inline std::string microseconds(int64_t time_ns) {
  time_ns = std::max<int64_t>(time_ns, 0);
  return fmt::format("{}.{:03}", time_ns / kMicrosecond, time_ns % kMicrosecond);
}

inline std::string name_event(std::string_view what, uint64_t pid, uint64_t tid, std::string_view name) {
  return fmt::format(R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})", what, pid, tid,
                     json_string(name));
}

inline std::string arguments_of(const profile::Labels& attributes) {
  std::string arguments;
  for (const auto& [name, value] : attributes)
    arguments += fmt::format("{}{}:{}", arguments.empty() ? "" : ",", json_string(name), json_string(value));
  return arguments;
}

inline std::string span_event(const profile::Span& span, std::string_view category, uint64_t pid,
                              uint64_t tid, int64_t origin_ns, std::string_view arguments) {
  return fmt::format(R"({{"ph":"X","name":{},"cat":"{}","pid":{},"tid":{},"ts":{},"dur":{},"args":{{{}}}}})",
                     json_string(span.name), category, pid, tid, microseconds(span.start_ns - origin_ns),
                     microseconds(span.end_ns - span.start_ns), arguments);
}

}  // namespace hotprobe::formats::chrome
