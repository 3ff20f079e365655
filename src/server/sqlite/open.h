// The embedded store: one SQLite file in a folder. src/server/README.md describes it.
#pragma once

#include <memory>

#include "server/store.h"

namespace hotprobe::server::sqlite {

constexpr const char* kDatabaseName = "profiles.sqlite";

// Creates the folder if need be. Only one store at a time can have it.
Result<std::unique_ptr<Store>> open(const std::string& folder);

}  // namespace hotprobe::server::sqlite
