#include <unistd.h>

#include "cli/commands/commands.h"
#include "php/trace/extension.h"
#include "views/page.h"

namespace hotprobe::embedded {
std::string_view php_extension_source();
}

namespace hotprobe::cli {

void add_extension_command(CommandLine& command_line) {
  Command& command =
      command_line.add("extension", "Print the source of the PHP tracing extension as a tar archive");
  command.example(fmt::format("  {}", php::trace::kBuildExtension));
  command.run([]() -> Result<> {
    if (isatty(STDOUT_FILENO) != 0)
      return fail_usage("an archive is not for a terminal; run: {}", php::trace::kBuildExtension);
    return views::print_result(embedded::php_extension_source());
  });
}

}  // namespace hotprobe::cli
