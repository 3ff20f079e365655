// Some programs copy their code to huge pages and put those in its place, as PHP does with
// opcache.huge_code_pages. It then looks like the anonymous memory of a JIT.
#pragma once

#include <optional>
#include <span>

#include "target/procfs.h"

namespace hotprobe::unwind {

struct MovedCode {
  target::Mapping as_loaded;  // what the mapping was before
  target::Mapping neighbour;  // one through which the file can still be opened
};

// Nothing unless maps[index] is anonymous code that lies between two parts of one file.
std::optional<MovedCode> find_moved_code(std::span<const target::Mapping> maps, size_t index);

}  // namespace hotprobe::unwind
