// The spans in which a recording keeps requests, and the queries and HTTP calls that they make. They have no
// thread. Their attributes have the endpoint, as a sample's labels do, and their context is the request's.
#pragma once

#include <fmt/format.h>

#include "profile/runtime_spans.h"

namespace hotprobe::profile {

// Values of kActivity. A request is named by its endpoint, and comes just before its queries.
constexpr std::string_view kRequestActivity = "request";
constexpr std::string_view kQueryActivity = "query";
// One wait in a query, as looks at a thread have timed it. kStandsFor says for how many like it.
constexpr std::string_view kQueryWaitActivity = "query wait";
constexpr const char* kStandsFor = "stands_for";

// The query of a sample that waits for the lock of its session.
constexpr std::string_view kSessionLockQuery = "session lock";

// The path of the requests that were counted, but came and went between two looks. They have no length.
constexpr std::string_view kUnseenPath = "/{unseen}";
// The method of a queue's job, whose path is its name.
constexpr std::string_view kJobMethod = "JOB";

constexpr const char* kStatus = "status";  // of HTTP, where it is known; else it can be one of these two
constexpr std::string_view kFailedStatus = "failed";
constexpr std::string_view kUnfinishedStatus = "unfinished";
// It is from one of several short windows, so counting such spans tells nothing.
constexpr const char* kThinned = "thinned";
// Only samples have met it, and they meet long requests more often. So a mean of such spans tells nothing
// either.
constexpr const char* kMetBySamples = "met_by_samples";

inline bool is_request_or_query(const Labels& attributes) {
  const auto activity = attributes.find(kActivity);
  return activity != attributes.end() &&
         (activity->second == kRequestActivity || activity->second == kQueryActivity ||
          activity->second == kQueryWaitActivity);
}

// For a request that is in no trace: an id from bytes that only it has.
inline Context context_without_trace(std::string_view unique) {
  return {.span_id = fmt::format("{:016x}", std::hash<std::string_view>()(unique))};
}

}  // namespace hotprobe::profile
