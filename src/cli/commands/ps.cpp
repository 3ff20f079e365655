#include <unistd.h>

#include "base/messages.h"
#include "capture/find.h"
#include "cli/commands/commands.h"
#include "views/process_list.h"

namespace hotprobe::cli {
namespace {

Result<> list_processes(runtime::Drivers drivers, bool json) {
  views::ProcessList list(json);
  const size_t hidden =
      capture::for_each_subject(drivers, [&](const runtime::Subject& subject) { list.add(subject); });
  if (list.empty()) print_notice(fmt::format("No {} process was found.", names_of(drivers)));
  // Root with every capability is refused by a few processes too, such as those of a sandbox around it.
  if (hidden > 0 && (geteuid() != 0 || list.empty())) {
    print_notice(fmt::format("{} processes could not be inspected; {} to see those too.", hidden,
                             geteuid() != 0 ? "run as root" : "hotprobe needs the capability SYS_PTRACE"));
  }
  return list.print();
}

}  // namespace

void add_ps_command(CommandLine& command_line, runtime::Drivers drivers) {
  auto json = std::make_shared<bool>(false);
  Command& command = command_line.add("ps", "List the .NET and PHP processes, on the host and in containers");
  command.flag("--json", *json, "Print JSON, with each process's modules");
  command.example("  hotprobe ps");
  command.run([drivers, json] { return list_processes(drivers, *json); });
}

}  // namespace hotprobe::cli
