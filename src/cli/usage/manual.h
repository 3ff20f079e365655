// Every command with its flags and examples, as a document.
#pragma once

#include <span>
#include <string>

#include "cli/usage/description.h"

namespace hotprobe::cli {

std::string man_page(std::span<const CommandDescription> commands);
std::string markdown_reference(std::span<const CommandDescription> commands);

}  // namespace hotprobe::cli
