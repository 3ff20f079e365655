#pragma once

#include <span>

#include "server/sqlite/database.h"

namespace hotprobe::server::sqlite {

constexpr int64_t kDayS = 86'400;

// Entry N turns version N into version N + 1.
std::span<const char* const> migrations();

// Brings a new or an older database to the last version, all or nothing, and refuses a newer one.
Result<> migrate(Database& database, std::span<const char* const> steps);

// Sets parts.bytes to what the triggers would have counted.
Result<> measure_part(Database& database, int64_t part);

}  // namespace hotprobe::server::sqlite
