#include "server/metrics.h"

#include <unistd.h>

#include <ctime>
#include <utility>

#include "base/file.h"
#include "base/text.h"

namespace hotprobe::server {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

std::string single(std::string_view name, std::string_view help, auto value) {
  return heading(name, name.ends_with("_total") ? "counter" : "gauge", help) +
         fmt::format("{} {}\n", name, value);
}

uint64_t resident_bytes() {
  const std::string statm = read_file("/proc/self/statm", 256).value_or("");
  std::string_view fields = statm;
  take_word(fields);
  return parse_number<uint64_t>(take_word(fields)).value_or(0) * getpagesize();
}

}  // namespace

void Metrics::count_request(std::string_view route, int status, int64_t duration_ns) {
  const double seconds = static_cast<double>(duration_ns) / kSecond;
  const std::lock_guard lock(mutex_);
  Route& counts = routes_[std::string(route)];
  ++counts.statuses[status];
  ++counts.count;
  counts.seconds += seconds;
  for (size_t i = 0; i < kBoundsS.size(); ++i) counts.within[i] += seconds <= kBoundsS[i] ? 1 : 0;
}

void Metrics::count_refusal(const std::string& limit) {
  const std::lock_guard lock(mutex_);
  ++refusals_[limit];
}

void Metrics::count_upload(size_t profiles, size_t duplicates, size_t bytes) {
  const std::lock_guard lock(mutex_);
  profiles_ += profiles;
  duplicates_ += duplicates;
  bytes_ += bytes;
}

std::string Metrics::text(const Gauges& gauges) const {
  std::string out = single("hotprobe_server_connections", "Open connections.", gauges.connections);
  out +=
      single("hotprobe_server_active_series", "Series that uploaded within an hour.", gauges.active_series);
  out += single("hotprobe_server_store_up", "Whether the store takes uploads.", gauges.store ? 1 : 0);
  if (gauges.store) {
    out += single("hotprobe_server_store_bytes", "What the store holds.", gauges.store->bytes);
    out += single("hotprobe_server_pending_rollups", "Roll-ups of past times that wait to be built.",
                  gauges.store->pending_rollups);
  }
  const auto dropped = [&](Drop kind) { return gauges.drops[std::to_underlying(kind)]; };
  constexpr std::string_view kDropped = "hotprobe_server_dropped_profiles_total";
  out += heading(kDropped, "counter", "Profiles that --max-size or --retention has removed.");
  out += fmt::format("{0}{{reason=\"max-size\"}} {1}\n{0}{{reason=\"retention\"}} {2}\n", kDropped,
                     dropped(Drop::size), dropped(Drop::age));
  out += single("hotprobe_server_dropped_paths_total",
                "Samples stored without their path, because their service has too many endpoints.",
                dropped(Drop::path));
  out += single("process_resident_memory_bytes", "Resident memory.", resident_bytes());
  out += single("process_cpu_seconds_total", "User and system CPU time.",
                static_cast<double>(clock()) / CLOCKS_PER_SEC);

  const std::lock_guard lock(mutex_);
  out += single("hotprobe_server_profiles_total", "Profiles stored.", profiles_);
  out += single("hotprobe_server_duplicates_total", "Profiles that were there already.", duplicates_);
  out += single("hotprobe_server_upload_bytes_total", "Bytes of the uploads that were acknowledged.", bytes_);
  out += heading("hotprobe_server_refusals_total", "counter", "Requests that passed a limit.");
  for (const auto& [limit, count] : refusals_)
    out += fmt::format("hotprobe_server_refusals_total{{limit=\"{}\"}} {}\n", limit, count);
  out += heading("hotprobe_server_requests_total", "counter", "Requests answered.");
  for (const auto& [route, counts] : routes_) {
    for (const auto& [status, count] : counts.statuses)
      out += fmt::format("hotprobe_server_requests_total{{route=\"{}\",status=\"{}\"}} {}\n", route, status,
                         count);
  }
  constexpr std::string_view kTime = "hotprobe_server_request_seconds";
  out += heading(kTime, "histogram", "From a whole request to its answer.");
  for (const auto& [route, counts] : routes_) {
    for (size_t i = 0; i < kBoundsS.size(); ++i)
      out += fmt::format("{}_bucket{{route=\"{}\",le=\"{}\"}} {}\n", kTime, route, kBoundsS[i],
                         counts.within[i]);
    out += fmt::format(
        "{0}_bucket{{route=\"{1}\",le=\"+Inf\"}} {2}\n{0}_sum{{route=\"{1}\"}} "
        "{3}\n{0}_count{{route=\"{1}\"}} {2}\n",
        kTime, route, counts.count, counts.seconds);
  }
  return out;
}

}  // namespace hotprobe::server
