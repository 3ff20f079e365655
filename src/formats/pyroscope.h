// push.v1.PushRequest, the body of Pyroscope's push call.
#pragma once

#include "base/clock.h"
#include "profile/recording.h"

namespace hotprobe::formats {

constexpr std::string_view kPyroscopePath = "/push.v1.PusherService/Push";
// It refuses a profile that is an hour old.
constexpr int64_t kPyroscopeOldestNs = 55 * (60 * kSecond);

// One request for each event that has samples, and more where one would pass Pyroscope's default limits.
Result<std::vector<std::string>> encode_pyroscope(const profile::Recording& recording,
                                                  std::string_view service, const profile::Labels& labels);

}  // namespace hotprobe::formats
