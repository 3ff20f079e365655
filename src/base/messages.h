// Lines for the user on stderr. Foreign text in them is escaped.
#pragma once

#include <functional>
#include <string_view>

#include "base/result.h"

namespace hotprobe {

enum class MessageKind : uint8_t { notice, warning, error };

void print_message(MessageKind kind, std::string_view text);
// Messages go to `sink` from now on, and to stderr again if it is empty. Any thread may call it.
void redirect_messages(std::function<void(MessageKind, std::string_view)> sink);

void print_error(const Error& error);
void print_warning(std::string_view text);
void print_notice(std::string_view text);

// Replaces the previous progress line; shown only on a terminal. Any other message clears it.
void show_progress(std::string_view text);
void clear_progress();

}  // namespace hotprobe
