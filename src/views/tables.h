// The parts that report, record, top, dump and diff put their pages together from.
#pragma once

#include <span>

#include "analysis/summary.h"
#include "profile/units.h"
#include "views/page.h"

namespace hotprobe::views {

std::string format_weight(int64_t weight, profile::Unit unit);
std::string format_share(double part, double whole);  // "12.3%"
std::string plural(uint64_t count, std::string_view noun);
std::string thread_name(const profile::Thread& thread);  // never empty
std::string place_of(const profile::Frame& frame);       // "Orders.cs:12", or nothing without a line
Cell method_cell(const profile::Frame& frame);           // the user's own methods stand out
std::string_view describe(profile::ThreadState state);   // "waiting for a core"
Style style_of(profile::ThreadState state);
// A trace of calls does not tell running from waiting.
bool knows_states(const analysis::Summary& summary);

// Each shows the first `limit` rows, and then how many more there are.
void add_methods(Page& page, std::span<const analysis::HotMethod> methods, int64_t total_weight,
                 profile::Unit unit, size_t limit);
void add_threads(Page& page, const analysis::Summary& summary,
                 std::span<const analysis::HotThread* const> threads, size_t limit);
void add_lifecycle(Page& page, const analysis::Summary& summary, size_t limit);
void add_stacks(Page& page, const analysis::Summary& summary, std::span<const analysis::HotStack> stacks,
                size_t limit);
void add_more_line(Page& page, size_t rows, size_t limit);

// Leaf first, with recursion folded. The middle of a stack longer than `limit` lines is left out.
void add_frames(Page& page, const analysis::CallTree& tree, profile::StackId node, size_t limit);

void add_process_lines(Page& page, const analysis::Summary& summary);
void add_findings(Page& page, std::span<const analysis::Finding> findings);
// Notes, losses and, last, the quality line.
void add_quality(Page& page, const analysis::Summary& summary);

}  // namespace hotprobe::views
