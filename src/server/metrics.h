// Counters for /metrics. They name no service and no label, because anyone may read them.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>

#include "server/store.h"

namespace hotprobe::server {

struct Gauges {
  size_t connections = 0;
  size_t active_series = 0;
  DropCounts drops{};
  std::optional<Store::Status> store;
};

class Metrics {
 public:
  void count_request(std::string_view route, int status, int64_t duration_ns);
  void count_refusal(const std::string& limit);
  void count_upload(size_t profiles, size_t duplicates, size_t bytes);

  // Prometheus's text format.
  std::string text(const Gauges& gauges) const;

 private:
  static constexpr std::array kBoundsS{0.005, 0.025, 0.1, 0.5, 2.5, 10.0};
  struct Route {
    std::map<int, uint64_t> statuses;
    std::array<uint64_t, kBoundsS.size()> within{};
    uint64_t count = 0;
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Route> routes_;
  std::map<std::string, uint64_t> refusals_;
  uint64_t profiles_ = 0;
  uint64_t duplicates_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace hotprobe::server
