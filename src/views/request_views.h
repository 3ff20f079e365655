// The sections on endpoints, requests, queries and the holders of locks.
#pragma once

#include "views/page.h"
#include "views/summary_view.h"

namespace hotprobe::views {

// In a summary, each is short, and is left out if it has no rows.
void add_endpoint_section(Page& page, const analysis::Summary& summary, const ViewOptions& options);
void add_request_section(Page& page, const analysis::Summary& summary, const ViewOptions& options);
void add_query_section(Page& page, const analysis::Summary& summary, const ViewOptions& options);
void add_lock_section(Page& page, const analysis::Summary& summary, const ViewOptions& options);

// The value of a kHolderLabel, a line for each method.
void add_holder(Page& page, std::string_view holder);

}  // namespace hotprobe::views
