#include "views/tables.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"
#include "files/runtime_tables.h"
#include "profile/calls.h"

namespace hotprobe::views {

using namespace analysis;
using namespace profile;

namespace {

template <typename Row>
std::span<Row> first_of(std::span<Row> rows, size_t limit) {
  return rows.first(std::min(rows.size(), limit));
}

std::string bar(double share) {
  constexpr int kCells = 8;
  constexpr std::array kEighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = std::lround(std::clamp(share, 0.0, 1.0) * kCells * 8);
  std::string text;
  for (int i = 0; i < eighths / 8; ++i) text += "█";
  return text + kEighths[eighths % 8];
}

// One cell for each stretch of the capture: blank before and after the thread, a dot while it waits.
std::string activity_strip(const HotThread& row, const Summary& summary) {
  constexpr int64_t kCells = 20;
  constexpr std::array kLevels{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const int64_t origin_ns = summary.facts().start_ns;
  const int64_t cell_ns = summary.duration_ns() / kCells;
  std::string strip;
  for (int64_t from = 0; from < kCells * cell_ns; from += cell_ns) {
    const double level = row.activity.level(from, from + cell_ns);
    if (origin_ns + from + cell_ns <= row.thread.start_ns || origin_ns + from > row.thread.end_ns) {
      strip += ' ';
    } else {
      strip += level < 0.005 ? "·" : kLevels[static_cast<size_t>(std::min(level * 8, 7.0))];
    }
  }
  return strip;
}

std::string os_id_of(const Thread& thread) {
  return thread.os_id == 0 ? "?" : std::to_string(thread.os_id);
}

std::string describe_runtime(const Process& process) {
  std::string_view name = process.runtime;
  for (const analysis::RuntimeRules& rules : files::frame_rules()) {
    if (rules.words.id == process.runtime) name = rules.words.name;
  }
  return std::string(trim(fmt::format("{} {}", name, process.version)));
}

}  // namespace

bool knows_states(const Summary& summary) {
  return !holds_calls(summary.facts());
}

std::string format_weight(int64_t weight, Unit unit) {
  if (weight == 0) return "0";
  if (unit == Unit::nanoseconds) return format_duration(weight);
  return unit == Unit::bytes ? format_bytes(weight) : format_count(weight);
}

std::string format_share(double part, double whole) {
  return fmt::format("{:.1f}%", whole > 0 ? 100 * part / whole : 0);
}

std::string plural(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(static_cast<int64_t>(count)), noun, count == 1 ? "" : "s");
}

std::string thread_name(const Thread& thread) {
  return thread.name.empty() ? "(no name)" : thread.name;
}

std::string place_of(const Frame& frame) {
  if (frame.line == 0) return "";
  return fmt::format("{}:{}", frame.file.substr(frame.file.find_last_of("/\\") + 1), frame.line);
}

Cell method_cell(const Frame& frame) {
  return {frame.name(), is_user_frame(frame, files::frame_rules()) ? Style::accent : Style::plain};
}

void add_more_line(Page& page, size_t rows, size_t limit) {
  if (rows > limit) page.line({{fmt::format("… and {} more", format_count(rows - limit)), Style::faint}}, 2);
}

void add_methods(Page& page, std::span<const HotMethod> methods, int64_t total_weight, Unit unit,
                 size_t limit) {
  const char* amount = unit == Unit::nanoseconds ? "SELF TIME"
                       : unit == Unit::bytes     ? "SELF BYTES"
                                                 : "SELF COUNT";
  Table table{{{"SELF"},
               {"", Fit::picture},
               {amount},
               {"TOTAL"},
               {"METHOD", Fit::name},
               {"LINE", Fit::name},
               {"MODULE", Fit::name}}};
  const auto whole = static_cast<double>(std::max<int64_t>(total_weight, 1));
  for (const HotMethod& method : first_of(methods, limit)) {
    table.rows.push_back({format_share(method.self.weight, whole),
                          {bar(method.self.weight / whole), Style::warning},
                          format_weight(method.self.weight, unit),
                          format_share(method.total.weight, whole),
                          method_cell(method.frame),
                          place_of(method.frame),
                          {method.frame.module, Style::faint}});
  }
  page.table(table);
  add_more_line(page, methods.size(), limit);
}

std::string_view describe(ThreadState state) {
  return state == ThreadState::runnable ? "waiting for a core" : to_string(state);
}

Style style_of(ThreadState state) {
  if (state == ThreadState::runnable) return Style::warning;
  return state == ThreadState::running ? Style::good : Style::plain;
}

void add_threads(Page& page, const Summary& summary, std::span<const HotThread* const> threads,
                 size_t limit) {
  Table table{{{"CPU"},
               {"CPU TIME"},
               {"RUNNING"},
               {"RUNNABLE"},
               {"OVER TIME", Fit::picture},
               {"TID"},
               {"NAME", Fit::text},
               {"MOSTLY IN", Fit::name}}};
  const bool has_cpu = summary.has(Event::cpu);
  for (const HotThread* row : first_of(threads, limit)) {
    const int64_t observed_ns = row->running_ns + row->runnable_ns + row->waiting_ns;
    const std::optional<FrameId> leaf = row->hottest_leaf();
    table.rows.push_back({has_cpu ? format_share(row->cpu_ns, summary.duration_ns()) : "",
                          has_cpu ? format_weight(row->cpu_ns, Unit::nanoseconds) : "",
                          observed_ns > 0 ? format_share(row->running_ns, observed_ns) : "",
                          row->runnable_ns > 0 ? format_share(row->runnable_ns, observed_ns) : "",
                          {knows_states(summary) ? activity_strip(*row, summary) : "", Style::good},
                          os_id_of(row->thread),
                          thread_name(row->thread),
                          leaf ? method_cell(summary.tree().frames()[*leaf]) : ""});
  }
  page.table(table);
  add_more_line(page, threads.size() + summary.threads().dropped().threads, std::min(limit, threads.size()));
}

void add_lifecycle(Page& page, const Summary& summary, size_t limit) {
  const auto moment = [&](int64_t time_ns, std::string_view unless_exact, bool exact) {
    return fmt::format("{}{}.{:03}", exact ? "" : unless_exact, format_time(time_ns, "%H:%M:%S"),
                       time_ns / kMillisecond % 1000);
  };
  Table table{{{"ID"}, {"TID"}, {"CREATED"}, {"DESTROYED"}, {"SEEN FOR"}, {"NAME", Fit::name}}};
  const std::vector<const HotThread*> threads = summary.threads().oldest_first();
  for (const HotThread* row : first_of(std::span(threads), limit)) {
    const Thread& thread = row->thread;
    table.rows.push_back(
        {std::to_string(thread.id),
         os_id_of(thread),
         {moment(thread.start_ns, "before ", thread.start_exact),
          thread.start_exact ? Style::plain : Style::faint},
         thread.ended ? Cell(moment(thread.end_ns, "about ", thread.end_exact)) : Cell("alive", Style::faint),
         format_duration(
             std::max<int64_t>(0, thread.end_ns - std::max(thread.start_ns, summary.facts().start_ns))),
         thread_name(thread)});
  }
  page.table(table);
  add_more_line(page, threads.size(), limit);
}

void add_stacks(Page& page, const Summary& summary, std::span<const HotStack> stacks, size_t limit) {
  const CallTree& tree = summary.tree();
  Table table{{{"OWN"},
               {"TOTAL"},
               {"LONGEST"},
               {"THREADS"},
               {"FRAMES"},
               {"STATE", Fit::text},
               {"ENTRY METHOD", Fit::name},
               {"ASSEMBLY", Fit::name}}};
  for (const HotStack& stack : first_of(stacks, limit)) {
    const Frame& entry = tree.leaf(stack.stack);
    const ThreadState state = stack.usual_state();
    table.rows.push_back({format_weight(stack.own_ns, Unit::nanoseconds),
                          format_duration(stack.total_ns),
                          format_duration(stack.longest_ns),
                          format_count(stack.threads),
                          format_count(stack.size),
                          {std::string(!knows_states(summary)                        ? ""
                                       : stack.idle && state == ThreadState::waiting ? "idle"
                                                                                     : to_string(state)),
                           style_of(state)},
                          method_cell(entry),
                          {entry.module, Style::faint}});
    // Thread.Sleep alone says little: name the user's method that leads there.
    const std::vector<const Frame*> path = tree.path(stack.stack);
    const auto user = std::find_if(path.rbegin(), path.rend(), [](const Frame* frame) {
      return is_user_frame(*frame, files::frame_rules());
    });
    if (user != path.rend() && user != path.rbegin()) {
      table.rows.push_back({"",
                            "",
                            "",
                            "",
                            "",
                            "",
                            {"  from " + (*user)->name(), Style::accent},
                            {(*user)->module, Style::faint}});
    }
  }
  page.table(table);
  add_more_line(page, stacks.size(), limit);
}

void add_frames(Page& page, const CallTree& tree, StackId node, size_t limit) {
  constexpr size_t kIndent = 4;
  constexpr size_t kRootLines = 3;
  std::vector<std::pair<const Frame*, size_t>> runs;
  for (; node != kEmptyStack; node = tree.nodes()[node].caller) {
    if (runs.empty() || runs.back().first != &tree.leaf(node)) runs.emplace_back(&tree.leaf(node), 0);
    ++runs.back().second;
  }
  size_t skipped = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto& [frame, times] = runs[i];
    if (runs.size() > limit && i + kRootLines + 1 >= limit && i + kRootLines < runs.size()) {
      skipped += times;
      continue;
    }
    if (skipped > 0)
      page.line({{"… " + plural(std::exchange(skipped, 0), "more frame"), Style::faint}}, kIndent);
    std::string remark = times > 1 ? fmt::format(" × {}", times) : "";
    if (frame->line != 0) remark += "  " + place_of(*frame);
    page.line({method_cell(*frame), {remark, Style::faint}}, kIndent);
  }
}

void add_process_lines(Page& page, const Summary& summary) {
  constexpr size_t kLongestCommand = 100;
  constexpr size_t kShortContainerId = 12;
  const Recording& facts = summary.facts();
  std::map<std::string, size_t> pool_sizes;  // by pod; a pool's master comes first, and stands for it
  const auto pod_of = [](const Process& p) { return p.labels.contains("pod") ? p.labels.at("pod") : ""; };
  for (const Process& process : facts.processes) pool_sizes[pod_of(process)] += process.labels.count("sapi");
  for (const Process& process : facts.processes) {
    const bool is_php = process.labels.contains("sapi");
    const size_t pool_size = is_php ? std::exchange(pool_sizes[pod_of(process)], 0) : 1;
    if (pool_size == 0) continue;
    std::string details = process.pid == 0 ? "" : fmt::format("  pid {}", process.pid);
    if (pool_size > 1) details += " and " + plural(pool_size - 1, "worker");
    if (!process.runtime.empty()) details += ", " + describe_runtime(process);
    if (const std::string pod = pod_of(process); !pod.empty()) {
      details += ", pod " + pod;
    } else if (const auto container = process.labels.find("container");
               container != process.labels.end() && !container->second.empty()) {
      details += ", container " + container->second.substr(0, kShortContainerId);
    }
    std::string command = valid_utf8(process.command.substr(0, kLongestCommand));
    if (process.command.size() > kLongestCommand) command += "…";
    page.line({{command, Style::strong}, details});
  }
  if (facts.processes.empty() && !facts.engine.empty())
    page.line({{"Imported from " + facts.engine, Style::strong}});
  if (summary.duration_ns() == 0) return;

  std::string line = format_duration(summary.duration_ns());
  if (facts.start_ns > 0) line += " from " + format_time(facts.start_ns);
  if (facts.usage.cpu_limit > 0) {
    line += fmt::format(", using {:.2f} of {:.3g} cores{}",
                        static_cast<double>(facts.usage.process_cpu_ns) / summary.duration_ns(),
                        facts.usage.cpu_limit, facts.usage.has_quota ? " (its quota)" : "");
  }
  if (!facts.processes.empty()) line += fmt::format(", {} engine", facts.engine);
  page.line({{line, Style::faint}});
}

void add_findings(Page& page, std::span<const Finding> findings) {
  for (const Finding& finding : findings) {
    page.gap();
    page.line({{"! " + finding.title, Style::warning}});
    if (const std::string where = describe_site(finding.site); !where.empty())
      page.line({{where, Style::accent}}, 2);
    for (const std::string& evidence : finding.evidence) page.line({"- " + evidence}, 2);
    page.line({{finding.advice, Style::faint}}, 2);
  }
}

void add_quality(Page& page, const Summary& summary) {
  const Recording& facts = summary.facts();
  page.gap();
  for (std::string_view note : facts.note_texts()) {
    page.line({{"Note: ", Style::strong}, std::string(take_until(note, '\n'))});
    while (!note.empty()) page.line({std::string(take_until(note, '\n'))}, 2);
  }
  for (const auto& [reason, count] : summary.losses_by_reason()) {
    page.line({{"Lost: ", Style::warning}, fmt::format("{}: {}", plural(count, "sample"), reason)});
  }
  if (summary.quality().partial) page.line({{"Partial: ", Style::warning}, facts.partial_reason});
  page.line({{"Quality: ", Style::strong}, quality_line(summary.quality(), facts)});
}

}  // namespace hotprobe::views
