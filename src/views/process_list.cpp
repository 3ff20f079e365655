#include "views/process_list.h"

#include "base/text.h"
#include "views/process_json.h"
#include "views/tables.h"

namespace hotprobe::views {
namespace {

constexpr size_t kRuntimeColumn = 5;
constexpr size_t kMaxListedCommand = 200;

// A pipe has no width that would cut it. JSON has all of it.
std::string cut_command(const std::string& command) {
  return command.size() > kMaxListedCommand ? valid_utf8(command.substr(0, kMaxListedCommand)) + "…"
                                            : command;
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
          cut_command(process.command())};
}

}  // namespace

void ProcessList::add(const runtime::Subject& subject) {
  if (json_) entries_ += (entries_.empty() ? "" : ",") + entry_json(subject.entry());
  rows_[subject.process.pid()] = row_of(subject);
  if (subject.master) workers_[*subject.master].push_back(subject.process.pid());
}

Result<> ProcessList::print() {
  if (json_) return print_result("[" + entries_ + "]\n");
  // A master's row stands for its workers.
  for (const auto& [master, pids] : workers_) {
    if (!rows_.contains(master)) continue;
    rows_[master][kRuntimeColumn].text += ", " + plural(pids.size(), "worker");
    for (const pid_t pid : pids) rows_.erase(pid);
  }
  Table table{{{"PID"},
               {"NS PID"},
               {"UID"},
               {"GID"},
               {"STARTED", Fit::text},
               {"RUNTIME", Fit::text},
               {"CONTAINER", Fit::text},
               {"POD", Fit::text},
               {"COMMAND", Fit::name}}};
  for (auto& [pid, row] : rows_) table.rows.push_back(std::move(row));
  Page page;
  page.table(table);
  return page.print();
}

}  // namespace hotprobe::views
