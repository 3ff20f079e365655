#pragma once

#include <nlohmann/json.hpp>

namespace hotprobe::views {

using Json = nlohmann::ordered_json;

inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace hotprobe::views
