// clickhouse://[USER[:PASSWORD]@]HOST[:PORT][,HOST[:PORT]...][/DATABASE][?OPTION=VALUE&...]
#pragma once

#include "base/clock.h"
#include "net/http.h"

namespace hotprobe::server::clickhouse {

struct Address {
  std::vector<net::Url> nodes;
  // These two hold only letters, digits and _ (a cluster also - and .), so SQL can have them in quotes.
  std::string database = "hotprobe";
  std::string cluster;  // empty for a single server
  std::string ca_file;
  uint32_t quorum = 1;  // replicas that must have an upload before it is acknowledged
  int64_t batch_wait_ns = 500 * kMillisecond;
};

bool is_address(std::string_view text);

// An error never repeats the text, which may hold a password.
Result<Address> parse_address(std::string_view text);

}  // namespace hotprobe::server::clickhouse
