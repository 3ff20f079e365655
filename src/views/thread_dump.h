// `dump` for a runtime that is sampled for a moment.
#pragma once

#include "analysis/summary.h"
#include "profile/waits.h"
#include "views/page.h"

namespace hotprobe::views {

std::string thread_dump_report(const analysis::Summary& summary, const profile::Waits& waits,
                               bool with_idle_stacks, bool json, Terminal terminal = Terminal::of_stdout());

}  // namespace hotprobe::views
