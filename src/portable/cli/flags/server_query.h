// src/net needs Linux, so report and convert have no --server in this build.
#pragma once

#include "cli/flags/sample_choice.h"

namespace hotprobe::cli {

class ServerQuery {
 public:
  enum class Need : uint8_t { totals, timeline, timeline_if_cheap };

  void add_to(Command& /*command*/) {}
  bool is_set() const { return false; }
  Result<files::Input> input(const std::string& argument, const TimeRange& /*range*/, Need /*need*/) const {
    if (argument.empty()) return fail_usage("FILE is required");
    return files::Input(argument);
  }
};

}  // namespace hotprobe::cli
