#pragma once

#include "analysis/summary.h"
#include "views/json.h"

namespace hotprobe::views {

inline Json finding_json(const analysis::Finding& finding) {
  const analysis::Site& site = finding.site;
  return {{"kind", finding.kind},
          {"title", finding.title},
          {"method", text_or_null(site.method)},
          {"file", text_or_null(site.file)},
          {"line", site.line != 0 ? Json(site.line) : Json()},
          {"endpoint", text_or_null(site.endpoint)},
          {"evidence", finding.evidence},
          {"advice", finding.advice}};
}

// The keys that all views of a summary have.
Json common_json(const analysis::Summary& summary);

}  // namespace hotprobe::views
