// Sums series up by service as they pass, so that one with very many does not keep the others from the list.
#pragma once

#include <map>
#include <ranges>
#include <set>

#include "server/store.h"

namespace hotprobe::server {

class ServiceList {
 public:
  // Returns the bytes by which the list has grown.
  uint64_t add(const Series& series);
  auto names() const { return std::views::keys(services_); }
  std::string json() const;

 private:
  struct Entry {
    size_t processes = 0;
    std::set<std::string> runtimes;
    int64_t first_s = INT64_MAX;
    int64_t last_s = 0;
  };
  std::map<std::string, Entry> services_;
};

}  // namespace hotprobe::server
