#include <algorithm>
#include <climits>

#include "base/file.h"
#include "base/messages.h"
#include "base/stop_signals.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/target_flags.h"
#include "dotnet/heap/gcdump.h"
#include "formats/html.h"
#include "reach/heap.h"
#include "views/heap_json.h"
#include "views/pod_sections.h"

namespace hotprobe::cli {
namespace {

using dotnet::heap::Route;
using files::HeapReport;
using heap::TypeTotal;
using reach::HeapRequest;

struct HeapArguments {
  TargetFlags target;
  std::string base;
  std::string why;
  std::vector<std::string> outputs;
  // Those, by their kind.
  std::string output;
  std::string page;
  std::string sort = "size";
  std::string provider = "auto";
  std::string timeout = "2m";
  int dump = 0;
  int base_dump = 0;
  int buffer_mb = 0;
  int limit = 0;
  bool force = false;
  bool json = false;
};

Result<HeapRequest> make_heap_request(const HeapArguments& arguments) {
  HeapRequest request{.force = arguments.force,
                      .saves = !arguments.output.empty(),
                      .why = arguments.why,
                      .explains_largest = !arguments.page.empty()};
  const std::string provider = to_lower(trim(arguments.provider));
  if (provider != "auto" && provider != "runtime" && provider != "mono")
    return fail_usage("--provider takes auto, runtime or mono, not '{}'", arguments.provider);
  if (provider != "auto") request.route = provider == "mono" ? Route::mono : Route::runtime;
  if (arguments.buffer_mb > 0) request.buffer_mb = arguments.buffer_mb;
  HP_TRY(request.timeout_ns, parse_duration(arguments.timeout));
  if (request.timeout_ns == 0) return fail_usage("--timeout must be more than 0");
  return request;
}

Result<int64_t TypeTotal::*> sort_key(std::string_view text) {
  const std::string name = to_lower(trim(text));
  if (name == "size") return &TypeTotal::bytes;
  if (name == "count") return &TypeTotal::count;
  if (name == "retained") return &TypeTotal::retained;
  return fail_usage("--sort takes size, count or retained, not '{}'", text);
}

Result<> sort_outputs(HeapArguments& arguments) {
  for (const std::string& path : arguments.outputs) {
    const bool is_page = to_lower(path).ends_with(".html");
    if (!is_page && !to_lower(path).ends_with(".gcdump"))
      return fail_usage("heap writes only .gcdump files and .html pages, not '{}'", path);
    if (!std::exchange(is_page ? arguments.page : arguments.output, path).empty())
      return fail_usage("heap writes one file of each kind");
  }
  return {};
}

Result<> check_heap_flags(const HeapArguments& arguments, const reach::Target& target, bool from_file) {
  if (!from_file && (arguments.dump > 0 || (arguments.base_dump > 0 && arguments.base.empty())))
    return fail_usage(
        "--dump and --base-dump choose among the dumps of a trace, and the target is a process");
  if (target.is_several && !arguments.page.empty())
    return fail_usage("a page shows one heap; name a pod/NAME");
  if (target.is_several && !arguments.base.empty())
    return fail_usage("--base compares one process; name a pod/NAME");
  return {};
}

// The files of one kind. Heaps cannot be merged, so several pods get one each: NAME.POD.gcdump.
class HeapSaver {
 public:
  explicit HeapSaver(std::string path) : path_(std::move(path)) {}

  // Before the pause, so that a wrong path does not cost the target one.
  Result<> open(const std::string& pod) {
    if (path_.empty()) return {};
    const std::string path = pod.empty() ? path_ : std::string(path_).insert(path_.rfind('.'), "." + pod);
    file_.reset();
    Result<AtomicFile> file = AtomicFile::create(path, AtomicFile::Readers::owner);
    if (file) file_.emplace(std::move(*file));
    if (!file) result_ = Failure(file.error());
    // A pod is being paused already, so its report is still shown.
    return pod.empty() ? result_ : Result<>();
  }

  // An empty piece is the last. A failure waits for result(), so that the report is still shown.
  void write(std::string_view piece) {
    if (!file_) return;
    const Result<> written = piece.empty() ? file_->commit() : file_->write(piece);
    if (written && piece.empty()) print_notice("Saved " + file_->path());
    if (!written) result_ = written;
    if (!written || piece.empty()) file_.reset();
  }

  void write(const heap::Graph& graph, int64_t time_ns) {
    if (!file_) return;
    const Result<> written =
        dotnet::heap::write_gcdump(graph, {.unix_ns = time_ns}, [&](std::string_view piece) {
          if (!piece.empty()) write(piece);
          return result_;
        });
    if (written) return write("");
    result_ = written;
  }

  const Result<>& result() const { return result_; }

 private:
  std::string path_;
  std::optional<AtomicFile> file_;
  Result<> result_;
};

class HeapCommand {
 public:
  HeapCommand(const HeapArguments& arguments, int64_t TypeTotal::* order, bool several)
      : arguments_(arguments),
        order_(order),
        several_(several),
        saver_(arguments.output),
        page_(arguments.page),
        sections_(several && !arguments.why.empty(), arguments.json) {}

  Result<> show_file() {
    HP_CHECK(saver_.open(""));
    HP_CHECK(page_.open(""));
    HP_CHECK(read_base());
    const auto save = [&](const heap::Graph& graph, int64_t time_ns) { saver_.write(graph, time_ns); };
    HP_TRY(HeapReport report,
           files::report_on({arguments_.target.name, arguments_.dump, arguments_.base_dump,
                             base_ ? &*base_ : nullptr, arguments_.why, !arguments_.page.empty(), save}));
    HP_CHECK(show({}, report));
    return saved();
  }

  Result<> show_live(const reach::Target& target, const HeapRequest& request) {
    catch_stop_signals();
    HP_CHECK(page_.open(""));
    HP_CHECK(saver_.open(""));
    // A node does not wait for us. Here the base is read once our memory is limited to what the target can
    // spare.
    if (target.pods) HP_CHECK(read_base());
    Result<> taken = reach::run(target, request, {std::bind_front(&HeapCommand::take, this)});
    HP_CHECK(sections_.finish());
    if (summed_ > 0) {
      sum_.subject = views::sum_of_pods(summed_);
      HP_CHECK(show({}, sum_));
    }
    if (!taken && arguments_.json && !several_ && pause_.duration_ns > 0)
      std::ignore = views::print_result(views::heap_failure_json(taken.error(), pause_));
    return taken ? saved() : taken;
  }

 private:
  Result<> saved() const { return saver_.result() ? page_.result() : saver_.result(); }

  Result<> read_base() {
    if (base_ || arguments_.base.empty()) return {};
    HP_TRY(base_, files::report_on(arguments_.base, arguments_.base_dump));
    return {};
  }

  Result<> take(const reach::Origin& origin, HeapRequest::Answer answer) {
    if (std::holds_alternative<reach::Reached>(answer))
      return several_ ? saver_.open(origin.pod) : read_base();
    if (const auto* piece = std::get_if<HeapRequest::Piece>(&answer)) saver_.write(piece->bytes);
    if (const auto* pause = std::get_if<dotnet::heap::Pause>(&answer)) pause_ = *pause;
    auto* report = std::get_if<HeapReport>(&answer);
    if (report == nullptr) return {};
    if (base_) report->compare_with(*base_);
    if (!several_ || !arguments_.why.empty()) return show(origin, *report);
    sum_.add(*report);
    ++summed_;
    return {};
  }

  Result<> show(const reach::Origin& origin, HeapReport& report) {
    std::ranges::stable_sort(report.totals.types, std::greater(), order_);
    if (!arguments_.page.empty()) {
      HP_TRY(const std::string page, formats::heap_to_html(views::heap_json(report)));
      page_.write(page);
      page_.write("");
    }
    return sections_.add(
        origin.pod, origin.container,
        arguments_.json ? views::heap_json(report) : views::heap_page(report, arguments_.limit));
  }

  const HeapArguments& arguments_;
  int64_t TypeTotal::* order_;
  bool several_;
  HeapSaver saver_;
  HeapSaver page_;
  views::PodSections sections_;
  std::optional<HeapReport> base_;
  dotnet::heap::Pause pause_;  // of a dump that failed
  HeapReport sum_;
  size_t summed_ = 0;
};

Result<> show_heap(HeapArguments& arguments) {
  if (!arguments.target.names_any())
    return fail_usage("name a .gcdump or .nettrace file, or a target: a PID, name/NAME or container/ID");
  const bool from_file = arguments.target.names_file();
  if (from_file && arguments.target.names_pods()) arguments.target.name.insert(0, "./");
  HP_TRY(const reach::Target target, arguments.target.target({}, arguments.json));
  HP_CHECK(sort_outputs(arguments));
  HP_CHECK(check_heap_flags(arguments, target, from_file));
  HP_TRY(const HeapRequest request, make_heap_request(arguments));
  HP_TRY(const auto order, sort_key(arguments.sort));
  HeapCommand command(arguments, order, target.is_several);
  return files::within_memory(
      [&] { return from_file ? command.show_file() : command.show_live(target, request); });
}

}  // namespace

void add_heap_command(CommandLine& command_line) {
  auto arguments = std::make_shared<HeapArguments>();
  Command& command = command_line.add("heap", "Show what fills a heap, what grew, and what holds it");
  command.optional_argument(
      "TARGET", arguments->target.name,
      "A PID, name/NAME, container/ID, android/PACKAGE or ios/DEVICE; or a .gcdump or .nettrace file");
  arguments->target.add_options_to(command);
  command.option("--base", "FILE", arguments->base, "Show what grew since this earlier heap");
  command.option("--why", "TYPE", arguments->why, "Show the paths from roots to the objects of this type");
  command.option("-o,--output", "FILE", arguments->outputs,
                 "Save the heap as .gcdump, or a page about it as .html");
  command.option("--sort", "KEY", arguments->sort, "Order types by size (default), count or retained");
  command.suggest("--sort", "size count retained");
  command.option("--limit", "ROWS", arguments->limit, 1, INT_MAX, "Rows in a table; JSON has them all");
  command.option("--dump", "N", arguments->dump, 1, INT_MAX,
                 "Of a trace's dumps, the one to show (default: the last)");
  command.option("--base-dump", "N", arguments->base_dump, 1, INT_MAX,
                 "Of a trace's dumps, the one to compare with");
  command.option("--provider", "NAME", arguments->provider,
                 "runtime, mono (MonoVM's own), or auto (default)");
  command.option("--buffersize", "MB", arguments->buffer_mb, 1, 4095,
                 "The most that the target may hold of the dump");
  command.option("-t,--timeout", "TIME", arguments->timeout,
                 "How long the runtime may stay silent (default 2m)");
  command.flag("--force", arguments->force,
               "Take the heap even where that could crash the target or get it killed");
  command.flag("--json", arguments->json, "Print JSON");
  arguments->target.add_pod_options_to(command, /*with_letters=*/true,
                                       "; for rows write --limit, for a process --name");
  command.example(
      "  hotprobe heap 4711 -o before.gcdump\n"
      "  hotprobe heap 4711 --base before.gcdump\n"
      "  hotprobe heap before.gcdump --why Shop.Basket");
  command.run([arguments] { return show_heap(*arguments); });
}

}  // namespace hotprobe::cli
