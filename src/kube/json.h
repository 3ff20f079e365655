// Reads JSON of any shape without exceptions: what is missing or of another type is empty.
#pragma once

#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>

#include "base/result.h"

namespace hotprobe::kube {

using Json = nlohmann::json;
using JsonPath = std::initializer_list<const char*>;

inline Result<Json> parse_object(std::string_view text) {
  // Copying and printing a value recurse.
  constexpr int kDeepest = 200;
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) { return depth <= kDeepest; };
  Json json = Json::parse(text, is_shallow, false);
  if (!json.is_object()) return fail("the answer is not a JSON object");
  return json;
}

inline const Json& value_at(const Json& json, JsonPath path) {
  static const Json nothing;
  const Json* value = &json;
  for (const char* key : path) {
    const auto found = value->find(key);
    if (found == value->end()) return nothing;
    value = &*found;
  }
  return *value;
}

inline std::string text_at(const Json& json, JsonPath path = {}) {
  const Json& value = value_at(json, path);
  return value.is_string() ? value.get<std::string>() : std::string();
}

}  // namespace hotprobe::kube
