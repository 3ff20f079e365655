#pragma once

#include <set>

#include "php/request.h"
#include "profile/recording.h"

namespace hotprobe::php {

// Turns the endpoints of one capture into labels that may be saved. Clients choose the paths, so these hold
// no ids or tokens, and their number is bounded.
class EndpointLabels {
 public:
  static constexpr size_t kMostEndpoints = 1000;

  // None outside a request.
  profile::Labels of(const Endpoint& endpoint);
  bool has_overflowed() const { return has_overflowed_; }

 private:
  std::set<std::pair<std::string, std::string>> known_;
  bool has_overflowed_ = false;
};

}  // namespace hotprobe::php
