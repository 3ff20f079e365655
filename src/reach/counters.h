#pragma once

#include <variant>

#include "base/run_length.h"
#include "dotnet/counters/query.h"
#include "dotnet/counters/reading.h"
#include "reach/target.h"

namespace hotprobe::reach {

struct CountersRequest {
  struct Problem {
    std::string text;
  };
  static constexpr std::string_view kName = "counters";
  using Answer = std::variant<Reached, std::vector<dotnet::counters::Reading>, Problem>;

  dotnet::counters::Query query;
  RunLength length;
  bool force = false;
};

Result<> serve(const Target& target, const CountersRequest& request, const Listener<CountersRequest>& answer);

}  // namespace hotprobe::reach
