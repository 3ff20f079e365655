// Adds up the JSON that the replicas of a deployment have printed.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace hotprobe::kube {

using Figures = std::map<std::string, int64_t>;

struct Totals {
  struct Row {
    std::string name;
    Figures figures;
  };
  Figures figures;
  std::vector<Row> rows;
  std::string json;  // in the shape of the parts
};

// Each document is an object whose `rows_key` lists objects with a name. Whole numbers are summed, except
// that the longest and the mean stay so. Rows come in falling order of `order_key`.
Result<Totals> add_up(std::span<const std::string> documents, const std::string& rows_key,
                      const std::string& order_key);

// Makes "pod" the first key of a JSON object. Other text is returned as it is.
std::string with_pod_key(std::string_view json, std::string_view pod);

}  // namespace hotprobe::kube
