#include <unistd.h>

#include <map>
#include <memory>

#include "base/text.h"
#include "capture/find.h"
#include "cli/commands/commands.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/page.h"
#include "cli/views/process_json.h"

namespace hotprobe::cli {
namespace {

constexpr size_t kRuntimeColumn = 5;
constexpr size_t kLongestCommand = 200;

// A pipe has no width that would cut it. JSON has all of it.
std::string cut_short(const std::string& command) {
  return command.size() > kLongestCommand ? valid_utf8(command.substr(0, kLongestCommand)) + "…" : command;
}

std::vector<Cell> row_of(const runtime::Subject& subject) {
  const target::Process& process = subject.process;
  const runtime::Facts& facts = subject.facts();
  return {{std::to_string(process.pid()), Style::strong},
          std::to_string(process.ns_pid()),
          std::to_string(process.credentials().uid),
          std::to_string(process.credentials().gid),
          format_time(process.start_unix_ns()),
          facts.remark.empty() ? facts.name : facts.name + " " + facts.remark,
          subject.container.id.empty() ? Cell("-", Style::faint) : Cell(subject.container.short_name()),
          subject.container.pod_uid.substr(0, 8),
          cut_short(process.command())};
}

Result<> list_processes(runtime::Drivers drivers, bool json) {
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
  std::map<pid_t, std::vector<Cell>> rows;
  std::map<pid_t, std::vector<pid_t>> workers;
  const size_t hidden = capture::for_each_subject(drivers, [&](const runtime::Subject& subject) {
    if (json) entries += (entries.empty() ? "" : ",") + subject_json(subject);
    rows[subject.process.pid()] = row_of(subject);
    if (subject.master) workers[*subject.master].push_back(subject.process.pid());
  });
  // A master's row stands for its workers.
  for (const auto& [master, pids] : workers) {
    if (!rows.contains(master)) continue;
    rows[master][kRuntimeColumn].text +=
        fmt::format(", {} worker{}", pids.size(), pids.size() == 1 ? "" : "s");
    for (const pid_t pid : pids) rows.erase(pid);
  }
  for (auto& [pid, row] : rows) table.rows.push_back(std::move(row));

  if (table.rows.empty()) print_notice(fmt::format("No {} process was found.", names_of(drivers)));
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

void add_ps_command(CommandLine& command_line, runtime::Drivers drivers) {
  auto json = std::make_shared<bool>(false);
  Command& command = command_line.add("ps", "List the .NET and PHP processes, on the host and in containers");
  command.flag("--json", *json, "Print JSON, with each process's modules");
  command.example("  hotprobe ps");
  command.run([drivers, json] { return list_processes(drivers, *json); });
}

}  // namespace hotprobe::cli
