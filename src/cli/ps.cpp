#include <unistd.h>

#include <memory>

#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/page.h"
#include "cli/process_json.h"

namespace hotprobe::cli {
namespace {

std::vector<Cell> row_of(const capture::Subject& subject) {
  const target::Process& process = subject.process;
  std::string runtime = ".NET " + subject.runtime.version;
  if (subject.runtime.deployment != dotnet::runtime::Deployment::framework_dependent) {
    runtime += fmt::format(" {}", dotnet::runtime::to_string(subject.runtime.deployment));
  }
  return {{std::to_string(process.pid()), Style::strong},
          std::to_string(process.ns_pid()),
          std::to_string(process.credentials().uid),
          std::to_string(process.credentials().gid),
          format_time(process.start_unix_ns()),
          runtime,
          subject.container.id.empty() ? Cell("-", Style::faint) : Cell(subject.container.short_name()),
          subject.container.pod_uid.substr(0, 8),
          process.command()};
}

Result<> list_processes(bool json) {
  using Fit = Column::Fit;
  Table table{{{"PID"},
               {"NS PID"},
               {"UID"},
               {"GID"},
               {"STARTED", Fit::text},
               {"RUNTIME", Fit::text},
               {"CONTAINER", Fit::text},
               {"POD", Fit::text},
               {"COMMAND", Fit::name}}};
  std::string entries;
  const size_t hidden = capture::for_each_subject([&](const capture::Subject& subject) {
    if (json) entries += (entries.empty() ? "" : ",") + subject_json(subject);
    table.rows.push_back(row_of(subject));
  });

  if (table.rows.empty()) print_notice("No .NET process was found.");
  // Root with every capability is refused by a few processes too, such as those of a sandbox around it.
  if (hidden > 0 && (geteuid() != 0 || table.rows.empty())) {
    print_notice(fmt::format("{} processes could not be inspected; {} to see those too.", hidden,
                             geteuid() != 0 ? "run as root" : "hotprobe needs the capability SYS_PTRACE"));
  }
  if (json) return print_result("[" + entries + "]\n");
  Page page;
  if (!table.rows.empty()) page.table(table);
  return page.print();
}

}  // namespace

void add_ps_command(CommandLine& command_line) {
  auto json = std::make_shared<bool>(false);
  Command& command = command_line.add("ps", "List the .NET processes, on the host and in containers");
  command.flag("--json", *json, "Print JSON, with each process's modules");
  command.example("  hotprobe ps");
  command.run([json] { return list_processes(*json); });
}

}  // namespace hotprobe::cli
