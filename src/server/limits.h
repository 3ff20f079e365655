// The limits that docs/server.md states.
#pragma once

#include "base/clock.h"

namespace hotprobe::server {

constexpr size_t kMaxServiceBytes = 256;
constexpr size_t kMaxLabels = 64;
constexpr size_t kMaxChunksInUpload = 10'000;
// Of one service. One that has had no sample for a day gives up its place.
constexpr size_t kMaxEndpoints = 2'000;
constexpr int64_t kMaxClockLeadS = 86'400;
// An imported profile without a time has 0, or a time since boot.
constexpr int64_t kFirstRealTimeS = 400'000'000;
constexpr int64_t kEndOfTimeS = 4'000'000'000;

constexpr int64_t kMaxChartPoints = 10'000;
constexpr int64_t kMaxTimelineProfiles = 5'000;
constexpr int64_t kMaxTimelineRows = 4'000'000;
// Up to here a timeline costs little more than totals, and is given unasked.
constexpr int64_t kCheapTimelineProfiles = 200;
constexpr int64_t kCheapTimelineRows = 500'000;

// Those that flags can change.
struct Limits {
  uint64_t body_bytes = 16 << 20;
  uint64_t unpacked_bytes = 128 << 20;
  size_t series = 200'000;  // of one service, seen within an hour
  size_t connections = 4096;
  size_t uploads = 1024;  // in progress
  int64_t client_timeout_ns = 10 * kSecond;
  int64_t query_timeout_ns = 30 * kSecond;
  uint64_t query_bytes = 512 << 20;  // for all queries together
  int64_t retention_s = 0;           // 0 keeps every age
  uint64_t store_bytes = uint64_t{10} << 30;

  int64_t oldest_s(int64_t now_s) const {
    return retention_s > 0 && now_s > retention_s ? now_s - retention_s : 0;
  }
};

}  // namespace hotprobe::server
