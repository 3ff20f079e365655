#include "server/service_list.h"

#include <algorithm>

#include "base/encoding.h"

namespace hotprobe::server {

uint64_t ServiceList::add(const Series& series) {
  const auto [place, added] = services_.try_emplace(series.service);
  uint64_t bytes = added ? sizeof(Entry) + series.service.size() : 0;
  Entry& service = place->second;
  ++service.processes;
  service.first_s = std::min(service.first_s, series.first_s);
  service.last_s = std::max(service.last_s, series.last_s);
  const auto runtime = series.labels.find("runtime");
  if (runtime != series.labels.end() && service.runtimes.insert(runtime->second).second)
    bytes += sizeof(std::string) + runtime->second.size();
  return bytes;
}

std::string ServiceList::json() const {
  std::string rows;
  for (const auto& [name, service] : services_) {
    std::string runtimes;
    for (const std::string& runtime : service.runtimes)
      runtimes.append(runtimes.empty() ? "" : ",") += json_string(runtime);
    rows += fmt::format(R"({}{{"first":{},"last":{},"name":{},"processes":{},"runtimes":[{}]}})",
                        rows.empty() ? "" : ",", service.first_s, service.last_s, json_string(name),
                        service.processes, runtimes);
  }
  return fmt::format("{{\"services\":[{}]}}\n", rows);
}

}  // namespace hotprobe::server
