// Fetches the symbols that were stripped from a process's libraries.
#pragma once

#include <functional>
#include <span>

#include "target/process.h"

namespace hotprobe::symbols {

// Each server may be a symbol server, after dotnet/symstore's SSQP_Key_Conventions.md, or a debuginfod. It is
// sent only build ids. A wrong URL fails; whatever else goes wrong is told as a warning.
Result<> fetch_symbols(const target::Process& process, std::span<const std::string> servers,
                       const std::function<bool()>& cancelled);

}  // namespace hotprobe::symbols
