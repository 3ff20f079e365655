// OTLP profiles as of opentelemetry-proto 1.11.0. The signal is in alpha, and earlier versions number its
// fields differently.
#pragma once

#include "base/result.h"
#include "profile/recording.h"

namespace hotprobe::formats {

constexpr std::string_view kOtlpPath = "/v1development/profiles";

// Gzipped ExportProfilesServiceRequests: none without samples, and more than one where one would pass
// Pyroscope's limits.
Result<std::vector<std::string>> encode_otlp(const profile::Recording& recording, std::string_view service,
                                             const profile::Labels& labels);

// Why an ExportProfilesServiceResponse rejects profiles; nothing if it takes them all.
std::optional<std::string> otlp_rejection(std::string_view response);
// The message of a google.rpc.Status, else the beginning of the text.
std::string otlp_error(std::string_view response);

}  // namespace hotprobe::formats
