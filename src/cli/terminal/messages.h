// Lines for the user on stderr. Foreign text in them is escaped.
#pragma once

#include <string_view>

#include "base/result.h"

namespace hotprobe::cli {

void print_error(const Error& error);
void print_warning(std::string_view text);
void print_notice(std::string_view text);

// Replaces the previous progress line; shown only on a terminal. Any other message clears it.
void show_progress(std::string_view text);
void clear_progress();

}  // namespace hotprobe::cli
