// The flags by which report, convert and diff take a part of their input, and say whose its code is.
#pragma once

#include "analysis/slow_requests.h"
#include "cli/usage/command_line.h"
#include "files/inputs.h"

namespace hotprobe::cli {

struct TimeRange {
  std::string from;
  std::string to;
  bool is_set() const { return !from.empty() || !to.empty(); }
};

// Unix seconds, from a date such as 2026-03-01T14:00, which is local unless it ends in Z.
std::optional<int64_t> parse_date(const std::string& text);

// For --slower-than; none for an empty text.
Result<std::optional<analysis::SlowRequests>> choose_slow_requests(const std::string& text);
// Fails if it has kept nothing.
Result<> check_slow_requests(const analysis::SlowRequests& chosen, const std::string& text);

struct SampleChoice {
  std::vector<std::string> endpoints;
  std::string trace_id;
  std::string slower_than;
  std::vector<std::string> own;
  TimeRange range;

  void add_to(Command& command);
  // As read_input(). Fails if the choice leaves no sample. A server has already applied the range.
  Result<> read(const files::Input& input, std::optional<profile::Event> needed,
                const formats::ChunkHandler& handle) const;
};

}  // namespace hotprobe::cli
