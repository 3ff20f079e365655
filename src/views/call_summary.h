// Counts and times by function. What samples cannot know is left out of the table, and null in JSON.
#pragma once

#include "analysis/call_totals.h"
#include "base/result.h"

namespace hotprobe::views {

std::string call_summary_json(const analysis::CallSummary& summary);
// `whose` is empty, or says of what it is the sum.
Result<> print_call_summary(const analysis::CallSummary& summary, const std::string& whose);

}  // namespace hotprobe::views
