// Drops whole days, node by node. Several servers may do so at once.
#pragma once

#include "server/clickhouse/database.h"

namespace hotprobe::server::clickhouse {

using BytesByDay = std::map<uint32_t, uint64_t>;

// The first day that a node with these days may keep.
uint32_t first_kept_day(const BytesByDay& days, int64_t now_s, const Retention& retention);

// Returns the bytes that are left on all nodes. A node that is down follows its replicas when it is back.
Result<uint64_t> apply_retention(Database& database, int64_t now_s, const Retention& retention);

}  // namespace hotprobe::server::clickhouse
