// What `diff` prints.
#pragma once

#include "analysis/diff.h"
#include "analysis/summary.h"

namespace hotprobe::views {

struct DiffSide {
  const std::string& path;
  const analysis::Summary& summary;
};

Result<> print_diff(const analysis::Diff& diff, const DiffSide& before, const DiffSide& after,
                    profile::Event event, size_t limit);

}  // namespace hotprobe::views
