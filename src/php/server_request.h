// A request as the web server handed it over. PHP's own request_uri is the script after rewriting, which is
// /index.php for every page of most sites, and $_SERVER is filled only once a script mentions it.
#pragma once

#include "php/detect.h"
#include "php/memory.h"

namespace hotprobe::php {

// With its query string, and at most `limit` bytes. Nothing unless the server is FastCGI's or Apache.
std::optional<std::string_view> read_asked_uri(Snapshot& snapshot, const Globals& globals, size_t limit);

// The same for the latest FastCGI request, also if that is over: its variables lie there until the next
// begins. `context` remembers where, since PHP forgets that between requests.
std::optional<std::string_view> read_latest_uri(Snapshot& snapshot, const Globals& globals, uint64_t& context,
                                                size_t limit);

// Whether the web server asked to keep the FastCGI connection open after this request.
bool keeps_connection(Snapshot& snapshot, const Globals& globals);

}  // namespace hotprobe::php
