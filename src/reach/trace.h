#pragma once

#include <variant>

#include "analysis/call_totals.h"
#include "base/run_length.h"
#include "php/trace/filter.h"
#include "profile/recording.h"
#include "reach/target.h"

namespace hotprobe::reach {

struct TraceRequest {
  // Calls come by the million, so they are put into words where they are read.
  struct Lines {
    std::string text;
  };
  static constexpr std::string_view kName = "trace";
  // Lines; or else the summary, after the chunks if it saves.
  using Answer = std::variant<Lines, profile::Recording, analysis::CallSummary>;

  std::vector<std::string> patterns;
  std::vector<std::string> functions;
  std::vector<std::string> classes;
  std::vector<std::string> urls;
  std::vector<std::string> phptrace_filters;
  std::optional<int64_t> slower_than_ns;
  RunLength length;
  std::string callspec;
  int depth = 0;
  int most_calls = 0;  // 0 for all
  int rate_hz = 0;     // 0 for what suits the runtime
  bool sampled = false;
  bool with_values = false;
  bool streams = true;
  bool saves = false;
  bool json = false;
  bool colour = false;

  Result<php::trace::Filter> filter() const;
};

// The target's name may also be "all", or a file with MonoVM's calls.
Result<> serve(const Target& target, const TraceRequest& request, const Listener<TraceRequest>& answer);

}  // namespace hotprobe::reach
