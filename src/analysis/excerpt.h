// Parts of a recording: some of its requests, or a stretch of its time.
#pragma once

#include <functional>

#include "profile/recording.h"

namespace hotprobe::analysis {

// Where a thread's samples go, an empty one without weight stays. It ends the thread's stay in a stack, which
// would else seem to last from one chosen request to the next. Returns whether any sample was kept.
bool keep_labelled(profile::Recording& chunk, const std::function<bool(const profile::Labels&)>& is_wanted);

// The same for the requests whose trace id or own span id this is.
bool keep_trace(profile::Recording& chunk, std::string_view id);

// And for any choice of requests.
bool keep_contexts(profile::Recording& chunk, const std::function<bool(profile::ContextId)>& is_wanted);

// Returns false if the chunk lies outside [from_ns, to_ns).
bool crop(profile::Recording& chunk, int64_t from_ns, int64_t to_ns);

}  // namespace hotprobe::analysis
