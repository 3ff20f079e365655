// Which services use most CPU, and which have grown since their last version.
#pragma once

#include "server/queries.h"

namespace hotprobe::server {

struct Rank {
  std::string service;
  double cores = 0;  // on average, while it sent
  std::string version;
  std::string former_version;
  // Of the CPU that one process uses, in the latest hour of each version: 0.25 is a quarter more.
  std::optional<double> growth;
};

// Of the services that have profiles in the range; the one with most cores first.
Outcome<std::vector<Rank>> rank_services(Queries& queries, const Selector& selector);

}  // namespace hotprobe::server
