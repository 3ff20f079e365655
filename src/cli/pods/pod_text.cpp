#include "cli/pods/pod_text.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/stop_signals.h"
#include "base/text.h"
#include "cli/files/outputs.h"
#include "cli/pods/pod_relay.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/page.h"
#include "cli/views/call_printer.h"
#include "kube/replicas.h"
#include "kube/totals.h"
#include "profile/file_format.h"

namespace hotprobe::cli {
namespace {

using Mode = Relay::Mode;

constexpr size_t kRowsOnTerminal = 40;

kube::RemoteCommand remote_command(const PodRequest& request, const OptionNames& except,
                                   bool force_json = false) {
  kube::RemoteCommand command{.words = request.words_except(except)};
  command.words.insert(command.words.begin(), request.command);
  if (force_json && !request.has("--json")) command.words.emplace_back("--json");
  return command;
}

// The reports of several pods: one under the other, or in one JSON array.
class Sections {
 public:
  explicit Sections(const PodRequest& request) : json_(request.has("--json")) {}

  Result<> add(const kube::Remote& remote) {
    if (remote.output.empty()) return {};
    const bool first = count_++ == 0;
    if (json_) return print_result((first ? "[" : ",") + kube::with_pod_key(remote.output, remote.pod.name));
    Page page;
    page.line({{fmt::format("pod/{}, container {}", remote.pod.name, remote.container), Style::inverse}});
    if (!first) HP_CHECK(print_result("\n"));
    HP_CHECK(page.print());
    return print_result(remote.output);
  }

  Result<> finish() const { return json_ ? print_result(count_ == 0 ? "[]\n" : "]\n") : Result<>(); }

 private:
  bool json_;
  size_t count_ = 0;
};

// Heaps cannot be merged into one file, so several pods get one each: NAME.POD.gcdump.
Result<std::map<std::string, AtomicFile>> open_heap_files(const PodRequest& request,
                                                          std::span<const kube::Pod> pods) {
  std::map<std::string, AtomicFile> files;
  const std::string path = request.value("--output");
  if (path.empty()) return files;
  for (const kube::Pod& pod : pods) {
    std::string own = path;
    if (request.is_merged()) own.insert(path.rfind('.'), "." + pod.name);
    HP_TRY(AtomicFile file, AtomicFile::create(own));
    files.emplace(pod.name, std::move(file));
  }
  return files;
}

Result<> save(AtomicFile& file, std::string_view bytes) {
  HP_CHECK(file.write(bytes));
  return file.commit();
}

std::string named_line(const kube::Pod& pod, std::string_view line, bool json) {
  return (json ? kube::with_pod_key(line, pod.name) : fmt::format("{}  {}", pod.name, line)) + '\n';
}

std::string counters_format(const PodRequest& request) {
  const std::string path = to_lower(request.value("--output"));
  const char* by_path = path.empty()                                          ? "table"
                        : path.ends_with(".json") || path.ends_with(".jsonl") ? "json"
                                                                              : "csv";
  return request.has("--json") ? "json" : to_lower(trim(request.value("--format", by_path)));
}

struct TotalColumn {
  const char* title;
  const char* key;
  std::string (*format)(int64_t);
};

std::string size_text(int64_t bytes) {
  return format_bytes(static_cast<uint64_t>(bytes));
}

struct TotalsView {
  std::string rows_key;
  std::string order_key;
  std::vector<TotalColumn> columns;
  const char* name_title;
  std::optional<size_t> limit;
};

Result<> print_totals(const PodRequest& request, std::span<const std::string> documents,
                      const TotalsView& view) {
  if (documents.empty()) return {};
  HP_TRY(kube::Totals totals, kube::add_up(documents, view.rows_key, view.order_key));
  if (request.has("--json")) return print_result(totals.json);
  Table table;
  for (const TotalColumn& column : view.columns) table.columns.push_back({column.title});
  table.columns.push_back({view.name_title, Column::Fit::name});
  const size_t shown = std::min(
      totals.rows.size(), view.limit.value_or(Terminal::of_stdout().rows == 0 ? SIZE_MAX : kRowsOnTerminal));
  for (kube::Totals::Row& row : std::span(totals.rows).first(shown)) {
    std::vector<Cell>& cells = table.rows.emplace_back();
    // What is null cannot be known, and the times beside it are estimates.
    const bool is_sampled = totals.figures["resolution_ns"] != 0;
    for (const TotalColumn& column : view.columns) {
      const auto figure = row.figures.find(column.key);
      const bool is_estimate = is_sampled && std::string_view(column.key).ends_with("_ns");
      cells.emplace_back(
          figure == row.figures.end() ? "" : (is_estimate ? "~" : "") + column.format(figure->second));
    }
    cells.emplace_back(row.name);
  }
  Page page;
  page.heading(request.selection.describe(),
               fmt::format("the sum of {} pod{}", documents.size(), documents.size() == 1 ? "" : "s"));
  page.table(table);
  if (shown < totals.rows.size())
    page.line({{fmt::format("{} more; --json has them all", totals.rows.size() - shown), Style::faint}});
  return page.print();
}

Result<> check_heap_options(const PodRequest& request) {
  if (const std::string path = request.value("--output");
      !path.empty() && !to_lower(path).ends_with(".gcdump"))
    return fail_usage("heap writes only .gcdump files, not '{}'", path);
  if (!request.has("--base")) return {};
  if (request.is_merged()) return fail_usage("--base compares one process; name a pod/NAME");
  const std::string base = request.value("--base");
  return access(base.c_str(), R_OK) == 0 ? Result<>() : fail_errno("cannot read {}", base);
}

// The base is on this machine, so the comparison is made here.
Result<> compare_heap(const PodRequest& request, const kube::Remote& remote) {
  const TemporaryPath path(remote.pod.name + ".gcdump");
  HP_TRY(AtomicFile file, AtomicFile::create(path.get()));
  HP_CHECK(save(file, remote.file));
  kube::Words words = request.words_except({"--output", "--force"});
  words.insert(words.begin(), {request.command, path.get()});
  return request.run_locally(std::move(words));
}

struct CallFile {
  kube::Pod pod;
  std::string container;
  bool succeeded = false;
  std::string bytes;
};

// One chunk of each pod at a time, since a trace can be far larger unpacked than it was on the way.
Result<> save_calls(std::span<const CallFile> files, bool several, Outputs& outputs) {
  kube::ReplicaMerger merger(several);
  std::vector<std::optional<profile::FileReader>> readers;
  for (const CallFile& file : files) readers.emplace_back(std::string_view(file.bytes));
  bool has_calls = false;
  for (bool has_more = true; std::exchange(has_more, false);) {
    for (size_t index = 0; index < files.size(); ++index) {
      if (!readers[index]) continue;
      const CallFile& file = files[index];
      Result<std::optional<profile::Recording>> chunk = readers[index]->next();
      if (!chunk && file.succeeded) return wrap(chunk.error(), "pod " + file.pod.name);
      if (!chunk) merger.add_loss(file.pod, "its calls did not arrive");
      if (chunk && *chunk) {
        merger.add(file.pod, file.container, std::move(**chunk));
        has_calls = has_more = true;
      } else {
        readers[index].reset();
      }
    }
    if (has_calls) HP_CHECK(outputs.add(merger.take()));
  }
  return has_calls ? outputs.finish() : Result<>();
}

}  // namespace

Result<> report_on_pods(const PodRequest& request) {
  HP_TRY(const std::vector<kube::Pod> pods, request.select());
  PodFailures failures(request);
  Sections sections(request);
  const Relay relay{request.is_merged() ? Mode::gathered : Mode::direct, [&](kube::Remote& remote) {
                      failures.add(remote);
                      return sections.add(remote);
                    }};
  HP_CHECK(relay.run(request, pods, remote_command(request, {})));
  if (request.is_merged()) HP_CHECK(sections.finish());
  return failures.verdict();
}

Result<> count_in_pods(const PodRequest& request) {
  const std::string format = counters_format(request);
  std::optional<AtomicFile> file;
  if (request.has("--output")) {
    if (format != "csv" && format != "json")
      return fail_usage("--format takes csv or json, not '{}'", format);
    HP_TRY(AtomicFile created, AtomicFile::create(request.value("--output")));
    file.emplace(std::move(created));
  }
  HP_TRY(const std::vector<kube::Pod> pods, request.select());
  kube::RemoteCommand command = remote_command(request, {"--output", "--format"});
  command.words.push_back("--format=" + format);

  PodFailures failures(request);
  Relay relay{request.is_merged() || format != "table" ? Mode::lines : Mode::screen,
              [&](kube::Remote& remote) {
                failures.add(remote);
                return Result<>();
              }};
  std::string header;
  relay.rewrite = [&](const kube::Pod& pod, std::string_view line) -> std::string {
    if (!request.is_merged()) return fmt::format("{}\n", line);
    if (format != "csv") return named_line(pod, line, format == "json");
    if (header.empty()) return fmt::format("Pod,{}\n", header = line);
    return line == header ? "" : fmt::format("{},{}\n", pod.name, line);
  };
  bool saved = false;
  if (file) {
    relay.print = [&](std::string_view lines) {
      saved = true;
      return save(*file, lines);
    };
  }
  HP_CHECK(relay.run(request, pods, std::move(command)));
  if (saved) print_notice("Saved " + file->path());
  return failures.verdict();
}

Result<> trace_pods(const PodRequest& request) {
  const bool saves = request.has("--output");
  const bool sums = request.is_merged() && (saves || request.has("--summary"));
  const auto readers =
      request.has("--save-args") ? AtomicFile::Readers::owner : AtomicFile::Readers::by_umask;
  HP_TRY(Outputs outputs, Outputs::open(request.values("--output"),
                                        {.event = profile::Event::wall, .live = false, .readers = readers}));
  HP_TRY(const std::vector<kube::Pod> pods, request.select());
  kube::RemoteCommand command = remote_command(request, {"--output"}, sums);
  if (saves) command.file = ".hotprobe";

  PodFailures failures(request);
  std::vector<std::string> summaries;
  std::vector<CallFile> files;
  Relay relay{sums ? Mode::gathered : request.is_merged() ? Mode::lines : Mode::direct};
  relay.rewrite = [&](const kube::Pod& pod, std::string_view line) {
    return named_line(pod, line, request.has("--json"));
  };
  relay.finish = [&](kube::Remote& remote) -> Result<> {
    failures.add(remote);
    if (sums && remote.succeeded()) summaries.push_back(std::move(remote.output));
    if (saves) files.push_back({remote.pod, remote.container, remote.succeeded(), std::move(remote.file)});
    return {};
  };
  HP_CHECK(relay.run(request, pods, std::move(command)));
  HP_CHECK(save_calls(files, request.is_merged(), outputs));
  const std::vector<TotalColumn> columns{
      {"Calls", "calls", format_count},
      {"Self", "self_ns", format_call_time},
      {"Total", "total_ns", format_call_time},
      {"Mean", "mean_ns", format_call_time},
      {"Longest", "longest_ns", format_call_time},
      {"Unfinished", "unfinished", [](int64_t count) { return count == 0 ? "" : format_count(count); }}};
  HP_CHECK(print_totals(request, summaries, {"rows", "self_ns", columns, "Function"}));
  for (const std::string& path : outputs.saved()) print_notice("Saved " + path);
  return failures.verdict();
}

Result<> heap_of_pods(const PodRequest& request) {
  HP_CHECK(check_heap_options(request));
  const bool compares = request.has("--base");
  const bool sums = request.is_merged() && !request.has("--why");
  HP_TRY(const std::vector<kube::Pod> pods, request.select());
  HP_TRY(auto files, open_heap_files(request, pods));
  kube::RemoteCommand command = remote_command(request, {"--output", "--base", "--base-dump"}, sums);
  if (compares || !files.empty()) command.file = ".gcdump";

  PodFailures failures(request);
  Sections sections(request);
  std::vector<std::string> heaps;
  Relay relay{request.is_merged() || compares ? Mode::gathered : Mode::direct};
  relay.finish = [&](kube::Remote& remote) -> Result<> {
    failures.add(remote);
    // The pause was not in vain if only --why has failed.
    if (const auto file = files.find(remote.pod.name); file != files.end() && remote.file_is_whole) {
      HP_CHECK(save(file->second, remote.file));
      print_notice("Saved " + file->second.path());
    }
    if (!remote.succeeded()) return {};
    if (compares) return compare_heap(request, remote);
    if (!sums) return sections.add(remote);
    heaps.push_back(std::move(remote.output));
    return {};
  };
  // A dump pauses its process, so never two replicas at once.
  for (const kube::Pod& pod : pods) {
    if (stop_requested()) return fail("interrupted before pod {}", pod.name);
    HP_CHECK(relay.run(request, {&pod, 1}, command));
  }
  if (request.is_merged() && !sums) HP_CHECK(sections.finish());
  const std::string sort = to_lower(trim(request.value("--sort", "size")));
  const std::vector<TotalColumn> columns{
      {"COUNT", "count", format_count}, {"SIZE", "bytes", size_text}, {"RETAINED", "retained", size_text}};
  HP_CHECK(print_totals(request, heaps,
                        {"types", sort == "size" ? "bytes" : sort, columns, "TYPE",
                         parse_number<size_t>(request.value("--limit"))}));
  return failures.verdict();
}

}  // namespace hotprobe::cli
