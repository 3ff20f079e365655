#pragma once

#include <nlohmann/json.hpp>

namespace hotprobe::views {

using Json = nlohmann::ordered_json;

}  // namespace hotprobe::views
