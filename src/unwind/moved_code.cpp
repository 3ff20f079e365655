#include "unwind/moved_code.h"

namespace hotprobe::unwind {

std::optional<MovedCode> find_moved_code(std::span<const target::Mapping> maps, size_t index) {
  const target::Mapping& code = maps[index];
  const bool is_anonymous = code.path.empty() || code.path == "/anon_hugepage";
  if (!code.executable || !is_anonymous || index == 0 || index + 1 == maps.size()) return std::nullopt;
  const target::Mapping& before = maps[index - 1];
  const target::Mapping& after = maps[index + 1];
  if (before.inode == 0 || before.inode != after.inode || before.path != after.path) return std::nullopt;

  // A rest of the code tells its place in the file. Without one, the two sides must agree on it.
  const auto offset_by = [&](const target::Mapping& part) { return part.offset + code.start - part.start; };
  const target::Mapping& neighbour = after.executable ? after : before;
  if (!neighbour.executable && offset_by(before) != offset_by(after)) return std::nullopt;
  if (offset_by(neighbour) < before.offset || offset_by(neighbour) >= after.offset) return std::nullopt;

  target::Mapping as_loaded = neighbour;
  as_loaded.start = code.start;
  as_loaded.end = code.end;
  as_loaded.offset = offset_by(neighbour);
  as_loaded.executable = true;
  return MovedCode{std::move(as_loaded), neighbour};
}

}  // namespace hotprobe::unwind
