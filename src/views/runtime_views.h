// The text views of what the runtime did: allocations, locks, exceptions, collections and start-up.
#pragma once

#include "views/page.h"
#include "views/summary_view.h"

namespace hotprobe::views {

// Whether its samples have a type as their leaf.
bool has_types(const analysis::Summary& summary, profile::Event event);
void add_type_section(Page& page, const analysis::Summary& summary, profile::Event event, size_t limit);

// Each is short in the summary, and left out of it if there is nothing to say.
void add_gc_section(Page& page, const analysis::Summary& summary, const ViewOptions& options);
void add_startup_section(Page& page, const analysis::Summary& summary, const ViewOptions& options);

}  // namespace hotprobe::views
