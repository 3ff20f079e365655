#pragma once

#include "server/clickhouse/database.h"

namespace hotprobe::server::clickhouse {

// As Store::remove. Frames and stacks stay until retention drops their day, since servers remember that they
// are there.
Result<uint64_t> remove_profiles(Database& database, const Selector& selector);

}  // namespace hotprobe::server::clickhouse
