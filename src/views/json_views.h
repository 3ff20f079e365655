// The --json output of the views, each one line. docs/views.md lists the keys, which are a contract.
#pragma once

#include "analysis/callers.h"
#include "analysis/diff.h"
#include "analysis/thread_dump.h"
#include "views/summary_view.h"

namespace hotprobe::views {

std::string view_json(const analysis::Summary& summary, const ViewOptions& options);
// For a view that makes the text of its own rows.
std::string rows_json(const analysis::Summary& summary, std::string_view view, const std::string& rows);
std::string top_json(const analysis::Summary& summary, profile::Event event);
std::string dump_json(const analysis::Summary& summary, std::span<const analysis::ThreadGroup> groups,
                      const profile::Waits& waits);
std::string callers_json(const analysis::Summary& summary, profile::Event event,
                         const analysis::CallTree& tree, std::span<const analysis::Caller> callers);
std::string diff_json(const analysis::Summary& before, const analysis::Summary& after, profile::Event event,
                      const analysis::Diff& diff);

}  // namespace hotprobe::views
