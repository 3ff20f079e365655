#include "cli/usage/manual.h"

#include <memory>

#include "cli/commands/commands.h"
#include "views/page.h"

namespace hotprobe::cli {

void add_manual_command(CommandLine& command_line) {
  const auto markdown = std::make_shared<bool>(false);
  Command& command = command_line.add("manual", "Print the man page");
  command.hide();
  command.flag("--markdown", *markdown, "Print docs/reference.md instead");
  command.run([markdown, &command_line] {
    const std::vector<CommandDescription> commands = command_line.describe();
    return views::print_result(*markdown ? markdown_reference(commands) : man_page(commands));
  });
}

}  // namespace hotprobe::cli
