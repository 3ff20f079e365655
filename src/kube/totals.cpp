#include "kube/totals.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.h"
#include "kube/json.h"

namespace hotprobe::kube {
namespace {

Figures figures_of(const Json& object) {
  Figures figures;
  for (const auto& field : object.items()) {
    if (field.value().is_number_integer()) figures[field.key()] = field.value().get<int64_t>();
  }
  return figures;
}

// What is no whole number is kept only while all parts agree on it.
void add_object(Json& sum, const Json& part) {
  if (sum.is_null()) {
    sum = part;
    return;
  }
  Figures before = figures_of(sum);
  for (const auto& field : part.items()) {
    const std::string& key = field.key();
    Json& value = sum[key];
    if (value.is_object() && field.value().is_object()) {
      add_object(value, field.value());
    } else if (!value.is_number_integer() || !field.value().is_number_integer()) {
      if (value != field.value()) value = nullptr;
    } else if (key == "longest_ns" || key == "resolution_ns" || key == "switch_ns") {
      value = std::max(value.get<int64_t>(), field.value().get<int64_t>());
    } else {
      value = static_cast<int64_t>(value.get<uint64_t>() + field.value().get<uint64_t>());
    }
  }
  if (!sum.contains("mean_ns") || !figures_of(sum).contains("calls")) return;
  // Only calls that have ended have a length, and a part may have none.
  Figures added = figures_of(part);
  const auto ended = [](Figures& row) {
    return static_cast<double>(row["calls"]) - static_cast<double>(row["unfinished"]);
  };
  if (ended(before) <= 0 && ended(added) <= 0) return;
  const double share = std::clamp(ended(added) / (ended(before) + ended(added)), 0.0, 1.0);
  sum["mean_ns"] = std::llround(
      std::lerp(static_cast<double>(before["mean_ns"]), static_cast<double>(added["mean_ns"]), share));
  sum["longest_ns"] = std::max(before["longest_ns"], added["longest_ns"]);
}

}  // namespace

Result<Totals> add_up(std::span<const std::string> documents, const std::string& rows_key,
                      const std::string& order_key) {
  Json whole;
  std::map<std::pair<std::string, std::string>, Json> by_name;
  for (const std::string& document : documents) {
    HP_TRY(Json part, parse_object(document));
    for (const Json& row : value_at(part, {rows_key.c_str()})) {
      if (!row.is_object()) return fail("the answer's {} are not objects", rows_key);
      add_object(by_name[{text_at(row, {"name"}), text_at(row, {"file"}) + text_at(row, {"module"})}], row);
    }
    part.erase(rows_key);
    add_object(whole, part);
  }

  std::multimap<int64_t, Json*, std::greater<>> ordered;
  for (auto& [name, row] : by_name) ordered.emplace(figures_of(row)[order_key], &row);
  Totals totals{.figures = figures_of(whole)};
  Json& rows = whole[rows_key] = Json::array();
  for (const auto& [order, row] : ordered) {
    totals.rows.push_back({text_at(*row, {"name"}), figures_of(*row)});
    rows.push_back(std::move(*row));
  }
  totals.json = whole.dump() + "\n";
  return totals;
}

std::string with_pod_key(std::string_view json, std::string_view pod) {
  if (!json.starts_with('{')) return std::string(json);
  json.remove_prefix(1);
  return fmt::format(R"({{"pod":"{}"{}{})", pod, trim(json).starts_with('}') ? "" : ",", json);
}

}  // namespace hotprobe::kube
