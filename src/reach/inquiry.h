// `why`: a capture that looks closer where its first evidence points.
#pragma once

#include <variant>

#include "profile/recording.h"
#include "reach/target.h"

namespace hotprobe::reach {

struct InquiryRequest {
  static constexpr std::string_view kName = "why";
  // Its chunks hold all that it has seen, so their findings can be told from a file later.
  using Answer = std::variant<Reached, profile::Recording>;

  int64_t duration_ns = 0;
  bool may_pause = false;
  std::vector<std::string> own;
  std::vector<std::string> routes;
};

Result<> serve(const Target& target, const InquiryRequest& request, const Listener<InquiryRequest>& answer);

}  // namespace hotprobe::reach
