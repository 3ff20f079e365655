// What report, convert and diff share in reading their arguments.
#pragma once

#include "formats/input.h"

namespace hotprobe::files {

// A file, or what a server has answered.
struct Input {
  Input(std::string path) : name(std::move(path)) {}  // implicit, since most inputs are files
  std::string name;
  std::optional<std::string> bytes;
};

// The first event of a list such as "wall,cpu"; none for an empty text.
Result<std::optional<profile::Event>> parse_event_option(const std::string& text);

// Warns if the recording is partial. Fails if `needed` was not recorded, and names what was.
Result<> read_input(const Input& input, std::optional<profile::Event> needed,
                    const formats::ChunkHandler& handle);

// For a command that does not show a recording's notes.
void warn_of_missing_names(const std::string& path, const profile::Recording& chunk);

}  // namespace hotprobe::files
