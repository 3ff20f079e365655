#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <new>
#include <system_error>

#include "base/file.h"
#include "base/oom.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/targets/local_runtime.h"
#include "cli/terminal/messages.h"
#include "cli/views/heap_json.h"
#include "cli/views/heap_view.h"
#include "dotnet/heap/gcdump.h"
#include "dotnet/heap/live.h"

namespace hotprobe::cli {
namespace {

using namespace dotnet::heap;
using namespace hotprobe::heap;

// A thread's stack counts against our own limit, though little of it becomes memory.
constexpr uint64_t kUntouchedStackBytes = 8 << 20;

struct HeapArguments {
  RuntimeArguments target;
  std::string base;
  std::string why;
  std::string output;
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

struct Taken {
  Graph graph;
  DumpOrigin origin;
};

// A file whose name is a number needs "./".
bool names_file(const std::string& name) {
  if (name.empty() || parse_number<uint64_t>(trim(name))) return false;
  struct stat status{};
  if (stat(name.c_str(), &status) == 0 && !S_ISDIR(status.st_mode)) return true;
  return std::ranges::none_of(std::array{"name/", "container/", "android/", "ios/"},
                              [&](const char* kind) { return to_lower(name).starts_with(kind); });
}

Result<LiveOptions> live_options(const HeapArguments& arguments) {
  LiveOptions options{.force = arguments.force, .cancelled = stop_requested, .notice = print_notice};
  const std::string provider = to_lower(trim(arguments.provider));
  if (provider != "auto" && provider != "runtime" && provider != "mono")
    return fail_usage("--provider takes auto, runtime or mono, not '{}'", arguments.provider);
  if (provider != "auto") options.route = provider == "mono" ? Route::mono : Route::runtime;
  if (arguments.buffer_mb > 0) options.buffer_mb = arguments.buffer_mb;
  HP_TRY(options.patience_ns, parse_duration(arguments.timeout));
  if (options.patience_ns == 0) return fail_usage("--timeout must be more than 0");
  options.progress = [](int64_t objects) { show_progress(format_count(objects) + " objects"); };
  return options;
}

Result<int64_t TypeTotal::*> sort_key(std::string_view text) {
  const std::string name = to_lower(trim(text));
  if (name == "size") return &TypeTotal::bytes;
  if (name == "count") return &TypeTotal::count;
  if (name == "retained") return &TypeTotal::retained;
  return fail_usage("--sort takes size, count or retained, not '{}'", text);
}

void set_base(HeapReport& report, const Graph& graph, std::string subject) {
  report.base = total_by_type(graph);
  report.base_subject = std::move(subject);
  for (const std::string& note : graph.notes) report.notes.push_back("in the base, " + note);
}

// The graph can take gigabytes. The kernel would pick the larger target to kill, or the whole container.
Result<RuntimeTarget> reach_target(const HeapArguments& arguments) {
  catch_stop_signals();
  be_first_oom_victim();
  HP_TRY(RuntimeTarget target, arguments.target.resolve(arguments.json));
  if (!arguments.force) HP_CHECK(check_spin_loops(target));
  if (const auto room = target.endpoint->memory(); room && room->holds_us && !arguments.force)
    limit_own_growth(room->headroom_bytes / 2 + kUntouchedStackBytes);
  return target;
}

void tell_pause(const Pause& pause) {
  if (pause.duration_ns == 0) return;
  const std::string duration = format_duration(pause.duration_ns);
  if (pause.goes_on) return print_warning("the process has been paused for " + duration + ", and still is");
  print_notice("The process was paused for up to " + duration + ".");
}

Result<Taken> take_live(const RuntimeTarget& target, const LiveOptions& options, HeapReport& report) {
  HP_CHECK(target.resume());
  print_notice(fmt::format("Taking the heap of {}; it pauses for a full collection.", target.description));
  Result<Graph> graph = take_heap(*target.endpoint, target.info, options, report.pause);
  clear_progress();
  if (!graph) return Failure(graph.error());
  report.subject = target.description;
  return Taken{std::move(*graph),
               {target.info.entry_assembly, static_cast<int32_t>(target.info.pid), unix_ns()}};
}

Result<Taken> take_from_file(const HeapArguments& arguments, HeapReport& report) {
  const bool holds_base = arguments.base.empty() && arguments.base_dump > 0;
  std::set wanted{arguments.dump};
  if (holds_base) wanted.insert(arguments.base_dump);
  HP_TRY(HeapFile file, HeapFile::read(arguments.target.name, wanted));
  report.dumps = file.dumps();
  report.dump = file.resolve(arguments.dump);
  report.subject = file.describe(arguments.dump);
  if (holds_base) {
    if (arguments.base_dump == report.dump) return fail_usage("dump {} cannot be its own base", report.dump);
    HP_TRY(const Graph base, file.take(arguments.base_dump));
    set_base(report, base, file.describe(arguments.base_dump));
  }
  HP_TRY(Graph graph, file.take(arguments.dump));
  return Taken{std::move(graph), {.unix_ns = report.dump > 0 ? report.dumps[report.dump - 1].unix_ns : 0}};
}

Result<> find_sites(const HeapArguments& arguments, HeapReport& report) {
  struct stat status{};
  const bool rereadable = stat(arguments.target.name.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  if (report.dump == 0 || !rereadable) return {};
  const int64_t from_ns = arguments.base.empty() ? report.dumps[arguments.base_dump - 1].unix_ns : 0;
  HP_TRY(report.sites, find_allocation_sites(arguments.target.name, report.growth, from_ns,
                                             report.dumps[report.dump - 1].unix_ns));
  return {};
}

Result<> save(const Taken& taken, AtomicFile& file) {
  HP_CHECK(
      write_gcdump(taken.graph, taken.origin, [&](std::string_view bytes) { return file.write(bytes); }));
  HP_CHECK(file.commit());
  print_notice("Saved " + file.path());
  return {};
}

Result<> check(const HeapArguments& arguments, bool from_file) {
  if (arguments.target.target_name().empty() && arguments.target.port.empty())
    return fail_usage("name a .gcdump or .nettrace file, or a target: a PID, name/NAME or container/ID");
  HP_CHECK(arguments.target.check());
  if (!from_file && (arguments.dump > 0 || (arguments.base_dump > 0 && arguments.base.empty())))
    return fail_usage(
        "--dump and --base-dump choose among the dumps of a trace, and the target is a process");
  if (!arguments.output.empty() && !to_lower(arguments.output).ends_with(".gcdump"))
    return fail_usage("heap writes only .gcdump files, not '{}'", arguments.output);
  return {};
}

// Once the report is printed, `saved` tells of the file.
Result<> take_and_print(const HeapArguments& arguments, HeapReport& report, Result<>& saved) {
  const bool from_file = names_file(arguments.target.name);
  HP_CHECK(check(arguments, from_file));
  HP_TRY(const LiveOptions options, live_options(arguments));
  HP_TRY(const auto key, sort_key(arguments.sort));
  std::optional<AtomicFile> output;
  if (!arguments.output.empty()) {
    HP_TRY(AtomicFile file, AtomicFile::create(arguments.output, AtomicFile::Readers::owner));
    output.emplace(std::move(file));
  }
  std::optional<RuntimeTarget> target;
  if (!from_file) {
    HP_TRY(target, reach_target(arguments));
  }
  // First, so that a wrong path does not cost the target a pause.
  if (!arguments.base.empty()) {
    HP_TRY(HeapFile file, HeapFile::read(arguments.base, {arguments.base_dump}));
    HP_TRY(const Graph base, file.take(arguments.base_dump));
    set_base(report, base, file.describe(arguments.base_dump));
  }

  HP_TRY(const Taken taken, target ? take_live(*target, options, report) : take_from_file(arguments, report));
  if (output) saved = save(taken, *output);
  report.notes.insert(report.notes.end(), taken.graph.notes.begin(), taken.graph.notes.end());
  report.totals = total_by_type(taken.graph);
  std::ranges::stable_sort(report.totals.types, std::greater(), key);
  if (report.base) {
    report.growth = find_growth(*report.base, report.totals);
    HP_CHECK(find_sites(arguments, report));
  }
  if (!arguments.why.empty()) {
    HP_TRY(report.paths, find_paths(taken.graph, arguments.why));
  }
  return arguments.json ? print_heap_json(report) : print_heap(report, arguments.limit);
}

Result<> heap(const HeapArguments& arguments) {
  HeapReport report;
  Result<> saved;
  Result<> printed;
  const Failure out_of_memory =
      fail_with_fix("the heap needs more memory than hotprobe may take",
                    "run hotprobe where it has more; in its target's container it takes only half of "
                    "what is left, unless --force is given");
  try {
    printed = take_and_print(arguments, report, saved);
  } catch (const std::bad_alloc&) {
    printed = out_of_memory;
  } catch (const std::system_error&) {  // no room for a thread's stack
    printed = out_of_memory;
  }
  if (printed) return saved;
  tell_pause(report.pause);
  if (arguments.json && report.pause.duration_ns > 0)
    std::ignore = print_heap_failure_json(printed.error(), report.pause);
  return printed;
}

}  // namespace

void add_heap_command(CommandLine& command_line) {
  auto arguments = std::make_shared<HeapArguments>();
  Command& command = command_line.add("heap", "Show what fills a .NET heap, what grew, and what holds it");
  command.optional_argument(
      "TARGET", arguments->target.name,
      "A PID, name/NAME, container/ID, android/PACKAGE or ios/DEVICE; or a .gcdump or .nettrace file");
  arguments->target.add_options_to(command);
  command.option("--base", "FILE", arguments->base, "Show what grew since this earlier heap");
  command.option("--why", "TYPE", arguments->why, "Show the paths from roots to the objects of this type");
  command.option("-o,--output", "FILE.gcdump", arguments->output, "Save the heap");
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
  command.example(
      "  hotprobe heap 4711 -o before.gcdump\n"
      "  hotprobe heap 4711 --base before.gcdump\n"
      "  hotprobe heap before.gcdump --why Shop.Basket");
  command.run([arguments] { return heap(*arguments); });
}

}  // namespace hotprobe::cli
