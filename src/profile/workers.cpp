#include "profile/workers.h"

#include "base/text.h"

namespace hotprobe::profile {

Labels labels_of(const Saturation& pool) {
  return {{"pool", pool.pool},
          {"workers", std::to_string(pool.workers)},
          {"busy", std::to_string(pool.busy)},
          {"in_one_place", std::to_string(pool.in_one_place)},
          {"function", pool.function},
          {"place", pool.place},
          {"waiting", pool.waiting ? "true" : "false"},
          {"queued", pool.queued ? std::to_string(*pool.queued) : ""},
          {"limit", pool.limit}};
}

Saturation saturation_from(const Labels& attributes) {
  const auto text = [&](const char* name) { return attributes.contains(name) ? attributes.at(name) : ""; };
  const auto number = [&](const char* name) { return parse_number<size_t>(text(name)); };
  return {text("pool"),
          number("workers").value_or(0),
          number("busy").value_or(0),
          number("in_one_place").value_or(0),
          text("function"),
          text("place"),
          text("waiting") == "true",
          number("queued"),
          text("limit")};
}

}  // namespace hotprobe::profile
