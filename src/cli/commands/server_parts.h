// What `hotprobe server` is put together from.
#pragma once

#include <memory>

#include "server/asset.h"
#include "server/store.h"

namespace hotprobe::cli {

// `store` is the value of --store: "sqlite", which uses the data folder, or a URL.
Result<std::unique_ptr<server::Store>> open_store(const std::string& store, const std::string& data_folder);

std::vector<server::Asset> page_assets();

}  // namespace hotprobe::cli
