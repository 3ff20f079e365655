#include "cli/pod_text.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/call_printer.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/page.h"
#include "cli/pod_relay.h"
#include "cli/stop_signals.h"
#include "kube/replicas.h"
#include "kube/totals.h"
#include "profile/file_format.h"

namespace hotprobe::cli {
namespace {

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

// -o of a command whose files cannot be merged. Several pods get one each: NAME.POD.EXTENSION.
class PodFiles {
 public:
  static Result<PodFiles> open(const PodRequest& request, std::span<const kube::Pod> pods) {
    PodFiles files;
    const std::string path = request.value("--output");
    if (path.empty()) return files;
    const size_t dot = base_name(path).contains('.') ? path.rfind('.') : path.size();
    files.extension = dot == path.size() ? ".out" : path.substr(dot);
    for (const kube::Pod& pod : pods) {
      const std::string own =
          request.is_merged() ? path.substr(0, dot) + "." + pod.name + path.substr(dot) : path;
      HP_TRY(AtomicFile file, AtomicFile::create(own));
      files.files_.emplace(pod.name, std::move(file));
    }
    return files;
  }

  Result<> save(const kube::Remote& remote) {
    const auto entry = files_.find(remote.pod.name);
    if (entry == files_.end() || remote.file.empty()) return {};
    HP_CHECK(entry->second.write(remote.file));
    HP_CHECK(entry->second.commit());
    print_notice("Saved " + entry->second.path());
    return {};
  }

  std::string extension;

 private:
  std::map<std::string, AtomicFile> files_;
};

struct TotalColumn {
  const char* title;
  const char* key;
  std::string (*format)(int64_t);
};

std::string size_text(int64_t bytes) {
  return format_bytes(static_cast<uint64_t>(bytes));
}

// The rows are in the order of the second column.
Result<> print_totals(const PodRequest& request, std::span<const std::string> documents, const char* rows_key,
                      const std::vector<TotalColumn>& columns, const char* name_title) {
  if (documents.empty()) return {};
  HP_TRY(kube::Totals totals, kube::add_up(documents, rows_key, columns[1].key));
  if (request.has("--json")) return print_result(totals.json);
  Table table;
  for (const TotalColumn& column : columns) table.columns.push_back({column.title});
  table.columns.push_back({name_title, Column::Fit::name});
  const size_t shown =
      Terminal::of_stdout().rows == 0 ? totals.rows.size() : std::min(totals.rows.size(), kRowsOnTerminal);
  for (kube::Totals::Row& row : std::span(totals.rows).first(shown)) {
    std::vector<Cell>& cells = table.rows.emplace_back();
    for (const TotalColumn& column : columns) cells.emplace_back(column.format(row.figures[column.key]));
    cells.emplace_back(row.name);
  }
  Page page;
  page.heading(request.selection.describe(),
               fmt::format("the sum of {} pod{}", documents.size(), documents.size() == 1 ? "" : "s"));
  page.table(table);
  if (shown < totals.rows.size())
    page.line(
        {{fmt::format("{} more; a pipe or --json gets them all", totals.rows.size() - shown), Style::faint}});
  return page.print();
}

// The base is on this machine, so the comparison is made here.
Result<> compare_heap(const PodRequest& request, const kube::Remote& remote) {
  const TemporaryPath path(".gcdump");
  HP_TRY(AtomicFile file, AtomicFile::create(path.get()));
  HP_CHECK(file.write(remote.file));
  HP_CHECK(file.commit());
  kube::Words words = request.words_except({"--output", "--force"});
  words.insert(words.begin(), {request.command, path.get()});
  return request.run_locally(std::move(words));
}

}  // namespace

Result<> report_on_pods(const PodRequest& request) {
  HP_TRY(const std::vector<kube::Pod> pods, request.select());
  PodFailures failures(request);
  Sections sections(request);
  HP_CHECK(relay(request, pods, remote_command(request, {}),
                 request.is_merged() ? Relay::gathered : Relay::direct, [&](kube::Remote& remote) {
                   failures.add(remote);
                   return sections.add(remote);
                 }));
  if (request.is_merged()) HP_CHECK(sections.finish());
  return failures.verdict();
}

Result<> count_in_pods(const PodRequest& request) {
  HP_TRY(const std::vector<kube::Pod> pods, request.select());
  HP_TRY(PodFiles files, PodFiles::open(request, pods));
  kube::RemoteCommand command = remote_command(request, {"--output"});
  command.file = files.extension;
  PodFailures failures(request);
  HP_CHECK(relay(request, pods, command, request.is_merged() ? Relay::lines : Relay::screen,
                 [&](kube::Remote& remote) {
                   failures.add(remote);
                   return files.save(remote);
                 }));
  return failures.verdict();
}

Result<> trace_pods(const PodRequest& request) {
  const bool saves = request.has("--output");
  const bool sums = request.is_merged() && (saves || request.has("--summary"));
  HP_TRY(Outputs outputs,
         Outputs::open(request.values("--output"), {.event = profile::Event::wall, .live = false}));
  HP_TRY(const std::vector<kube::Pod> pods, request.select());
  kube::RemoteCommand command = remote_command(request, {"--output"}, sums);
  if (saves) command.file = ".hotprobe";

  PodFailures failures(request);
  kube::ReplicaMerger merger(request.is_merged());
  std::vector<std::string> summaries;
  bool has_calls = false;
  const Relay mode = sums ? Relay::gathered : request.is_merged() ? Relay::lines : Relay::direct;
  HP_CHECK(relay(request, pods, command, mode, [&](kube::Remote& remote) -> Result<> {
    failures.add(remote);
    if (sums && remote.succeeded()) summaries.push_back(std::move(remote.output));
    if (auto recording = profile::decode_file(remote.file); recording && !recording->processes.empty()) {
      merger.add(remote.pod, remote.container, std::move(*recording));
      has_calls = true;
    } else {
      merger.add_loss(remote.pod, "its calls did not arrive");
    }
    return {};
  }));
  if (has_calls) {
    HP_CHECK(outputs.add(merger.take()));
    HP_CHECK(outputs.finish());
  }
  HP_CHECK(print_totals(request, summaries, "rows",
                        {{"Calls", "calls", format_count},
                         {"Self", "self_ns", format_call_time},
                         {"Total", "total_ns", format_call_time},
                         {"Mean", "mean_ns", format_call_time},
                         {"Longest", "longest_ns", format_call_time}},
                        "Function"));
  for (const std::string& path : outputs.saved()) print_notice("Saved " + path);
  return failures.verdict();
}

Result<> heap_of_pods(const PodRequest& request) {
  const bool compares = request.has("--base");
  if (compares && request.is_merged()) return fail_usage("--base compares one process; name a pod/NAME");
  if (const std::string base = request.value("--base"); compares && access(base.c_str(), R_OK) != 0)
    return fail_errno("cannot read {}", base);
  const bool sums = request.is_merged() && !request.has("--why");
  HP_TRY(const std::vector<kube::Pod> pods, request.select());
  HP_TRY(PodFiles files, PodFiles::open(request, pods));
  kube::RemoteCommand command = remote_command(request, {"--output", "--base"}, sums);
  command.file = files.extension.empty() && compares ? ".gcdump" : files.extension;

  PodFailures failures(request);
  Sections sections(request);
  std::vector<std::string> heaps;
  const auto take = [&](kube::Remote& remote) -> Result<> {
    failures.add(remote);
    if (!remote.succeeded()) return {};
    HP_CHECK(files.save(remote));
    if (compares) return compare_heap(request, remote);
    if (!sums) return sections.add(remote);
    heaps.push_back(std::move(remote.output));
    return {};
  };
  // A dump pauses its process, so never two replicas at once.
  for (const kube::Pod& pod : pods) {
    if (stop_requested()) return fail("interrupted before pod {}", pod.name);
    HP_CHECK(relay(request, {&pod, 1}, command,
                   request.is_merged() || compares ? Relay::gathered : Relay::direct, take));
  }
  if (request.is_merged() && !sums) HP_CHECK(sections.finish());
  HP_CHECK(print_totals(request, heaps, "types",
                        {{"Count", "count", format_count}, {"Size", "bytes", size_text}}, "Type"));
  return failures.verdict();
}

}  // namespace hotprobe::cli
