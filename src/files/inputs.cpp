#include "files/inputs.h"

#include <set>

#include "base/messages.h"
#include "base/text.h"
#include "files/runtime_tables.h"

namespace hotprobe::files {

using namespace profile;

Result<std::optional<Event>> parse_event_option(const std::string& text) {
  if (text.empty()) return std::nullopt;
  std::optional<Event> first;
  for (const std::string_view name : split(text, ',')) {
    const std::optional<Event> event = parse_event(name);
    if (!event) return fail_usage("'{}' is not an event; use cpu, wall, alloc, lock or exception", name);
    if (!first) first = event;
  }
  return first;
}

void warn_of_missing_names(const std::string& path, const Recording& chunk) {
  for (const Note& note : chunk.notes) {
    if (note.kind == NoteKind::missing_names) print_warning(fmt::format("{}: {}", path, note.text));
  }
}

Result<> read_input(const Input& input, std::optional<Event> needed, const formats::ChunkHandler& handle) {
  std::set<Event> recorded;
  std::string partial_reason;
  std::set<std::string> omissions;
  const auto note = [&](Recording&& chunk) {
    for (const auto& [text, kind] : chunk.notes) {
      if (kind == NoteKind::left_out) omissions.insert(text);
    }
    recorded.insert(chunk.events.begin(), chunk.events.end());
    if (partial_reason.empty()) partial_reason = chunk.partial_reason;
    return handle(std::move(chunk));
  };
  const std::string& path = input.name;
  HP_CHECK(input.bytes ? formats::decode_profile(*input.bytes, importers(), note)
                       : formats::read_profile(path, importers(), note));
  if (!partial_reason.empty()) print_warning(fmt::format("{} is partial: {}", path, partial_reason));
  for (const std::string& text : omissions) print_warning(fmt::format("{}: {}", path, text));
  if (!needed || recorded.empty() || recorded.contains(*needed)) return {};
  std::string names;
  for (const Event event : recorded) names.append(names.empty() ? "" : ", ") += to_string(event);
  return fail("{} has no {} samples; it has {}", path, to_string(*needed), names);
}

}  // namespace hotprobe::files
