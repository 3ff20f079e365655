// The store for fleets. It keeps no state of its own, so any number of servers can share one database.
#pragma once

#include <memory>

#include "server/clickhouse/address.h"
#include "server/store.h"

namespace hotprobe::server::clickhouse {

// Creates the database and its tables if need be. At least one node must answer.
Result<std::unique_ptr<Store>> open(std::string_view address);

}  // namespace hotprobe::server::clickhouse
