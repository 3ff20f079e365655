#pragma once

#include "reach/target.h"
#include "runtime/checkup.h"

namespace hotprobe::reach {

struct CheckupRequest {
  static constexpr std::string_view kName = "doctor";
  using Answer = runtime::Checkup;
};

// It answers, and then fails if a check has.
Result<> serve(const Target& target, const CheckupRequest& request, const Listener<CheckupRequest>& answer);

}  // namespace hotprobe::reach
