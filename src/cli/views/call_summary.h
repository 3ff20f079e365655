// Counts and times by function. What samples cannot know is left out of the table, and null in JSON.
#pragma once

#include "analysis/call_selector.h"
#include "analysis/call_totals.h"
#include "base/result.h"

namespace hotprobe::cli {

struct CallSummary {
  const analysis::CallTotals& totals;
  const analysis::CallSelector& counts;
  int64_t resolution_ns = 0;  // not 0 if the calls were inferred from samples
  std::optional<int64_t> switch_ns;
};

std::string call_summary_json(const CallSummary& summary);
Result<> print_call_summary(const CallSummary& summary);

}  // namespace hotprobe::cli
