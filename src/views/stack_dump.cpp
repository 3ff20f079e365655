#include "views/stack_dump.h"

#include <algorithm>
#include <ranges>

#include "analysis/workers.h"
#include "base/text.h"
#include "views/memory_view.h"
#include "views/process_json.h"
#include "views/tables.h"

namespace hotprobe::views {
namespace {

using runtime::ThreadDump;

constexpr size_t kWorkersShown = 5;

std::string describe_holder(const runtime::Dump& dump, pid_t pid) {
  for (const ThreadDump& holder : dump.groups | std::views::join) {
    if (holder.pid != pid) continue;
    return fmt::format(", held by pid {}{}", pid,
                       holder.method.empty() ? "" : fmt::format(" in {} {}", holder.method, holder.path));
  }
  return ", held by another process";
}

void add_thread(Page& page, const runtime::Dump& dump, const ThreadDump& thread) {
  std::vector<Cell> cells{fmt::format("pid {}", thread.pid)};
  if (thread.id != static_cast<uint32_t>(thread.pid))
    cells.emplace_back(fmt::format(", thread {}", thread.id));
  cells.emplace_back(fmt::format("  {}", describe(thread.state)), style_of(thread.state));
  if (thread.elapsed_ns) cells.emplace_back("  " + format_duration(*thread.elapsed_ns) + " old");
  if (!thread.method.empty())
    cells.emplace_back(fmt::format("  {} {}", thread.method, thread.path), Style::accent);
  if (!thread.route.empty() && thread.route != thread.path)
    cells.emplace_back(" as " + thread.route, Style::accent);
  if (const auto& memory = thread.memory)
    cells.emplace_back("  " + describe_memory(memory->bytes, memory->peak_bytes, memory->limit_bytes));
  cells.emplace_back("  " + thread.script, Style::faint);
  page.line(cells, 2);
  if (!thread.query.empty())
    page.line(
        {{thread.query, Style::strong}, thread.lock_holder ? describe_holder(dump, *thread.lock_holder) : ""},
        4);
}

// Leaf first, with recursion folded.
void add_stack(Page& page, std::span<const runtime::DumpFrame> frames) {
  for (size_t end = frames.size(); end > 0;) {
    const auto& [frame, arguments, entered_from_c] = frames[end - 1];
    size_t times = 0;
    for (; end > 0 && frames[end - 1].frame == frame; --end) ++times;
    std::string list;
    for (const std::string& argument : arguments.value_or(std::vector<std::string>()))
      list += (list.empty() ? "" : ", ") + argument;
    std::string remark = times > 1 ? fmt::format(" × {}", times) : "";
    if (!frame.file.empty()) remark += fmt::format("  {}:{}", frame.file, frame.line);
    if (frame.kind == profile::FrameKind::native) remark += "  " + frame.module;
    page.line({method_cell(frame), arguments ? "(" + list + ")" : "", {remark, Style::faint}}, 4);
  }
}

}  // namespace

std::string stack_dump_report(const runtime::DescribedDump& described, bool json, Terminal terminal) {
  const runtime::ProcessEntry& entry = described.entry;
  const runtime::Dump& dump = described.dump;
  const auto pid = static_cast<pid_t>(entry.process.pid);
  std::vector<analysis::Finding> findings(dump.saturated_pools.size());
  std::ranges::transform(dump.saturated_pools, findings.begin(), analysis::finding_of);
  if (json) return stack_dump_json(described, findings) + "\n";

  Page page(terminal);
  std::string labels;
  for (const auto& [name, value] : entry.facts.labels) labels += ", " + value;
  page.line({{entry.description, Style::strong}, labels});
  auto threads = dump.groups | std::views::join;
  const bool is_pool = entry.is_master || std::ranges::any_of(threads, [&](const ThreadDump& thread) {
                         return thread.pid != pid;
                       });
  if (entry.is_master) {
    const auto idle = std::ranges::count(threads, true, &ThreadDump::idle);
    const auto all = std::ranges::distance(threads);
    page.line({fmt::format("{}: {} busy, {} idle", plural(all, "worker"), all - idle, idle)});
  }
  add_findings(page, findings);
  for (const std::vector<ThreadDump>& group : dump.groups) {
    if (group.front().idle) {
      if (!entry.is_master) page.line({plural(group.size(), "worker") + " idle, waiting for a request"});
      continue;
    }
    page.gap();
    const bool is_parent = group.size() == 1 && group.front().pid == pid && !entry.is_master;
    if (is_pool || group.size() > 1)
      page.line({{is_parent ? "The parent" : plural(group.size(), "worker"), Style::strong}});
    for (const ThreadDump& thread : group | std::views::take(kWorkersShown)) add_thread(page, dump, thread);
    if (group.size() > kWorkersShown)
      page.line({{fmt::format("… {} more", group.size() - kWorkersShown), Style::faint}}, 2);
    add_stack(page, group.front().frames);
  }
  for (const std::string& note : dump.notes) page.line({{"Note: ", Style::warning}, note});
  return page.text();
}

}  // namespace hotprobe::views
