// The spans in which a recording keeps what a runtime did: collections, compilation and loading.
#pragma once

#include <string_view>

#include "profile/recording.h"

namespace hotprobe::profile {

// Spans of the whole process. A pause (kGcPauseSpan) has the number, generation and reason of its
// collection where they are known; a background collection has several pauses.
constexpr std::string_view kGcSpan = "GC";
constexpr const char* kGcNumber = "number";
constexpr const char* kGcGeneration = "generation";
constexpr const char* kGcReason = "reason";
constexpr const char* kLargeAllocationReason = "large allocation";
constexpr const char* kGcKind = "kind";  // "blocking", "background" or "foreground"
constexpr const char* kGcHeapBytes = "heap_bytes";
constexpr const char* kGcPromotedBytes = "promoted_bytes";

// Spans of a thread. The name is that of the method, assembly or type, and kActivity tells which.
constexpr const char* kActivity = "activity";
constexpr std::string_view kJitActivity = "jit";
constexpr std::string_view kAssemblyActivity = "assembly";
constexpr std::string_view kTypeActivity = "type";
constexpr const char* kJitIlBytes = "il_bytes";
constexpr const char* kJitCodeBytes = "code_bytes";
constexpr const char* kJitTier = "tier";

// The leaf of an alloc or exception sample is a synthetic frame with the type's name and this module.
constexpr std::string_view kTypeModule = "[type]";

// Labels of such a sample.
constexpr const char* kHeapLabel = "heap";
constexpr const char* kLargeObjectHeap = "large";
constexpr const char* kMessageLabel = "message";

// The exceptions since the last such reading, or fewer if counting all would cost too much.
constexpr std::string_view kThrowsCounter = "exceptions-thrown";

inline bool is_type_frame(const Frame& frame) {
  return frame.kind == FrameKind::synthetic && frame.module == kTypeModule;
}

}  // namespace hotprobe::profile
