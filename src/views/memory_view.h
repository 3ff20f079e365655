#pragma once

#include "views/page.h"
#include "views/summary_view.h"

namespace hotprobe::views {

// "12.0 MiB of 128 MiB, peak 14.0 MiB"
std::string describe_memory(uint64_t bytes, uint64_t peak_bytes, std::optional<uint64_t> limit_bytes);

// The user's functions by how much the peak rose while they ran, the most first.
std::vector<analysis::HotMethod> growth_by_function(const analysis::Summary& summary);

void add_memory_section(Page& page, const analysis::Summary& summary, const ViewOptions& options);

// Pages that have become resident and stayed so, by the user's method that touched them first.
struct PageGrowth {
  analysis::Site site;
  bool is_native = false;
  int64_t bytes = 0;
};
std::vector<PageGrowth> growth_by_pages(const analysis::Summary& summary);

}  // namespace hotprobe::views
