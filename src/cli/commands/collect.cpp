#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "base/encoding.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/files/inputs.h"
#include "cli/files/outputs.h"
#include "cli/targets/local_runtime.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/page.h"
#include "cli/terminal/run_length.h"
#include "dotnet/counters/warm_up.h"
#include "dotnet/eventpipe/buffer.h"
#include "dotnet/eventpipe/census.h"
#include "dotnet/eventpipe/safe_rundown.h"
#include "dotnet/eventpipe/sampler_guard.h"
#include "dotnet/eventpipe/trace_names.h"
#include "dotnet/events/wanted.h"
#include "dotnet/providers/mono_requests.h"
#include "dotnet/providers/providers.h"

namespace hotprobe::cli {
namespace {

namespace counters = dotnet::counters;
namespace eventpipe = dotnet::eventpipe;
namespace events = dotnet::events;
namespace ipc = dotnet::ipc;
using eventpipe::Ending;

constexpr int64_t kCollectProgressNs = 500 * kMillisecond;
constexpr int kLargestBufferMb = 1 << 20;
constexpr uint32_t kUnseenBufferMb = 32;  // where the memory limit is out of sight

struct CollectArguments {
  RuntimeArguments target;
  providers::ProviderFlags providers;
  std::string duration;
  std::string output;
  std::string format;
  int buffer_mb = 0;
  bool rundown = true;
  bool force = false;
  bool json = false;
  bool show_child_io = true;
};

struct Paths {
  std::string trace;
  std::string converted;  // may be empty
};

Result<Paths> choose_paths(const CollectArguments& arguments) {
  const std::string format = to_lower(trim(arguments.format));
  if (!format.empty() && format != "nettrace" && format != "speedscope" && format != "chromium")
    return fail_usage("--format takes nettrace, speedscope or chromium, not '{}'", arguments.format);
  const bool converts = !format.empty() && format != "nettrace";
  std::string path = arguments.output == "-" ? "/dev/stdout" : arguments.output;
  if (path == "/dev/stdout" && (arguments.json || converts))
    return fail_usage("with the trace on stdout there is no place for --json or --format");
  if (format_for(path)) {
    if (converts && !to_lower(path).ends_with(".json"))
      return fail_usage("give either --format or {}, whose name says the format", path);
    return Paths{path + ".nettrace", path};
  }
  if (path.empty()) {
    path = format_time(unix_ns(), "hotprobe-%Y%m%d-%H%M%S");
    if (access((path + ".nettrace").c_str(), F_OK) == 0) path += fmt::format("-{}", getpid());
    path += ".nettrace";
  }
  if (!converts) return Paths{path, ""};
  const size_t dot = base_name(path).contains('.') ? path.rfind('.') : path.size();
  return Paths{path, fmt::format("{}.{}.json", path.substr(0, dot), format)};
}

Result<ipc::TracingRequest> make_request(const CollectArguments& arguments, const RuntimeTarget& target,
                                         const providers::ProviderChoice& choice) {
  eventpipe::BufferNeed need{.force = arguments.force};
  if (!target.endpoint->memory() && !arguments.force) need.wanted_mb = kUnseenBufferMb;
  if (arguments.buffer_mb > 0) need.wanted_mb = need.least_mb = arguments.buffer_mb;
  auto buffer_mb = eventpipe::choose_buffer_mb(*target.endpoint, need);
  if (!buffer_mb && arguments.buffer_mb > 0)
    buffer_mb.error().fix = "leave out --buffersize, " + buffer_mb.error().fix;
  if (!buffer_mb) return Failure(buffer_mb.error());
  if (*buffer_mb < need.wanted_mb)
    print_notice(fmt::format("The buffer in the target is {} MiB, to fit its memory limit.", *buffer_mb));
  ipc::TracingRequest request{.buffer_mb = *buffer_mb,
                              .rundown = arguments.rundown && choice.needs_rundown,
                              .providers = choice.providers,
                              .forces_buffer = arguments.force};
  // A suspended runtime has loaded nothing yet, and cannot be checked.
  if (arguments.force || target.command || target.peer().may_be_suspended()) return request;
  if (!eventpipe::asks_for_heap_walk(request.providers)) return request;
  HP_TRY(const std::optional<Error> refusal, eventpipe::object_to_heap_walk(*target.endpoint));
  if (refusal) return Failure(*refusal);
  HP_CHECK(check_spin_loops(target));
  return request;
}

// Unasked, the sampler is used only where it is safe, and its pauses are short.
void offer_sampler(const RuntimeTarget& target, providers::ProviderChoice& choice) {
  constexpr size_t kMostThreads = 64;
  if ((!target.view || target.view->count_threads() <= kMostThreads) &&
      eventpipe::check_sampler(target.peer()))
    return choice.providers.push_back({std::string(events::kSamplerProvider)});
  print_notice(
      "The runtime's sampler is left out, because its suspensions could stall this process. hotprobe record "
      "samples without a "
      "pause; --profile dotnet-common,dotnet-sampled-thread-time asks for it.");
}

// Who names the sampler is refused only for a loop that is seen, not for one that the code might have.
Result<> check_before_sampling(const CollectArguments& arguments, const RuntimeTarget& target) {
  const bool is_named = !arguments.providers.providers.empty() || !arguments.providers.profiles.empty();
  if (!is_named || !target.view || target.peer().may_be_suspended())
    return eventpipe::check_sampler(target.peer());
  HP_CHECK(eventpipe::check_thread_count(target.peer()));
  return check_spin_loops(target);
}

// Null if there are no pauses to watch.
Result<std::unique_ptr<eventpipe::PauseWatch>> guard_sampler(const CollectArguments& arguments,
                                                             const RuntimeTarget& target,
                                                             const ipc::TracingRequest& request) {
  const bool samples = std::ranges::any_of(request.providers, [](const ipc::Provider& provider) {
    return to_lower(provider.name) == to_lower(events::kSamplerProvider);
  });
  if (samples && !arguments.force) HP_CHECK(check_before_sampling(arguments, target));
  if (!samples || !target.peer().is_desktop()) return nullptr;
  return eventpipe::PauseWatch::start(*target.endpoint);
}

// A trace holds the command line, the messages of exceptions and whatever else its providers send.
class TraceFile {
 public:
  static Result<TraceFile> create(const Paths& paths) {
    HP_TRY(AtomicFile file, AtomicFile::create(paths.trace, AtomicFile::Readers::owner));
    TraceFile trace(std::move(file));
    struct stat status{};
    if (paths.converted.empty() || fstat(trace.file_.fd(), &status) != 0 || S_ISREG(status.st_mode))
      return trace;
    HP_TRY(AtomicFile copy, AtomicFile::create(paths.converted + ".copy", AtomicFile::Readers::owner));
    trace.copy_.emplace(std::move(copy));
    return trace;
  }

  // The file takes its name at once, so that a killed run leaves what it had.
  Result<> append(std::string_view bytes) {
    if (copy_) HP_CHECK(copy_->write(bytes));
    HP_CHECK(file_.write(bytes));
    return file_.commit();
  }

  std::string path_for_reading() const {
    if (!copy_) return file_.path();
    lseek(copy_->fd(), 0, SEEK_SET);  // on a Mac, the path shares the descriptor's position
    return fmt::format("/dev/fd/{}", copy_->fd());
  }

 private:
  explicit TraceFile(AtomicFile file) : file_(std::move(file)) {}

  AtomicFile file_;
  std::optional<AtomicFile> copy_;  // of what went into a pipe, which cannot be read back; never committed
};

class Collector {
 public:
  Collector(eventpipe::Session& session, TraceFile& file, RunLength length)
      : session_(session), file_(file), length_(length) {
    length_.begin();
  }

  // `harms` is asked ten times a second.
  Result<Ending> run(eventpipe::TraceNames& names, const std::function<bool()>& harms) {
    auto ending = names.run(
        session_, census_, [&](std::string_view bytes) { return store(bytes); },
        [&] {
          show(length_.is_over() ? ", stopping" : "");
          return harms() || length_.is_over();
        });
    clear_progress();
    return ending;
  }

  const eventpipe::Census& census() const { return census_; }

 private:
  // While a slow disk holds up the write, the relay keeps what arrives, and we still stop in time.
  Result<> store(std::string_view bytes) {
    auto written = std::async(std::launch::async, [&] { return file_.append(bytes); });
    census_.add(bytes);
    while (written.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      session_.stream().renew();
      if (length_.is_over()) std::ignore = session_.request_stop(Deadline::after(kSecond));
      show(", waiting for the disk");
    }
    show(length_.is_over() ? ", reading the last events" : "");
    return written.get();
  }

  void show(std::string_view remark) {
    if (!next_progress_.passed()) return;
    next_progress_ = Deadline::after(kCollectProgressNs);
    show_progress(fmt::format("{}, {}{}", format_duration(length_.elapsed_ns()),
                              format_bytes(census_.bytes()), remark));
  }

  eventpipe::Session& session_;
  TraceFile& file_;
  RunLength length_;
  eventpipe::Census census_;
  Deadline next_progress_ = Deadline::after(0);
};

void report_pauses(eventpipe::PauseWatch& watch, bool force) {
  if (const std::string& harm = watch.pauses().harm(); !harm.empty() && !force)
    print_warning("the trace was ended early, because " + harm + "; --force goes on");
  watch.finish();
  print_warning(watch.pauses().describe());
}

void warn_of_gaps(const eventpipe::Census& census, const ipc::TracingRequest& request) {
  if (!census.status()) print_warning("the runtime's stream is corrupt: " + census.status().error().message);
  if (census.lost_events() > 0) {
    print_warning(
        fmt::format("the runtime dropped {} events, because its buffer of {} MiB was full; ask for "
                    "fewer events, or raise --buffersize",
                    format_count(static_cast<int64_t>(census.lost_events())), request.buffer_mb));
  }
  if (request.rundown && !census.has_rundown()) {
    print_warning(
        "the trace has no rundown, so code from before it began has no names; hotprobe record takes the "
        "names "
        "first");
  }
}

void warn_of_silence(const eventpipe::Census& census, const providers::ProviderChoice& choice) {
  const auto is_silent = [&](const std::string& provider) { return census.events_of(provider) == 0; };
  std::vector<std::string> in_profiles;
  for (const providers::ChosenProfile& profile : choice.profiles) {
    // One provider speaks for itself.
    if (profile.providers.size() == 1) continue;
    std::ranges::copy(profile.providers, std::back_inserter(in_profiles));
    if (std::ranges::all_of(profile.providers, is_silent))
      print_warning(
          fmt::format("the profile {} gave no event: nothing happened that it covers", profile.name));
  }
  for (const ipc::Provider& provider : choice.providers) {
    if (!is_silent(provider.name) || std::ranges::count(in_profiles, provider.name) > 0) continue;
    print_warning(fmt::format(
        "{} gave no event: nothing happened that those keywords and that level cover, or "
        "the process has no provider of exactly that name{}",
        providers::describe(provider), provider.keywords == 0 ? "; NAME:* asks for all keywords" : ""));
  }
}

Result<> print_outcome(const eventpipe::Census& census, const ipc::TracingRequest& request,
                       const Paths& paths, const eventpipe::Pauses& pauses, bool partial, bool json) {
  if (!json) {
    print_notice(fmt::format("Saved {}: {}, {} events, {} lost, {}", paths.trace,
                             format_bytes(census.bytes()),
                             format_count(static_cast<int64_t>(census.events())),
                             format_count(static_cast<int64_t>(census.lost_events())),
                             census.has_rundown() ? "with a rundown" : "no rundown"));
    return {};
  }
  std::string providers;
  for (const ipc::Provider& provider : request.providers) {
    providers += fmt::format(R"({}{{"name":{},"keywords":"0x{:X}","level":{},"events":{}}})",
                             providers.empty() ? "" : ",", json_string(provider.name), provider.keywords,
                             provider.level, census.events_of(provider.name));
  }
  return print_result(
      fmt::format(R"({{"file":{},"bytes":{},"events":{},"lost":{},"partial":{},"rundown":{},"buffer_mb":{},)"
                  R"("pauses":{},"paused_ns":{},"longest_pause_ns":{},"providers":[{}]}})"
                  "\n",
                  json_string(paths.trace), census.bytes(), census.events(), census.lost_events(), partial,
                  census.has_rundown(), request.buffer_mb, pauses.count(), pauses.total_ns(),
                  pauses.longest_ns(), providers));
}

Result<> convert_trace(const TraceFile& trace, const Paths& paths, Outputs& outputs) {
  bool has_samples = false;
  HP_CHECK(read_input(trace.path_for_reading(), std::nullopt, [&](profile::Recording&& chunk) {
    has_samples = has_samples || !chunk.samples.empty();
    return outputs.add(std::move(chunk));
  }));
  HP_CHECK(outputs.finish());
  if (!has_samples)
    print_warning(paths.converted + " has no samples; add --profile dotnet-sampled-thread-time");
  print_notice("Saved " + paths.converted);
  return {};
}

Result<> collect(const CollectArguments& arguments) {
  HP_CHECK(arguments.target.check());
  HP_CHECK(arguments.target.check_startup());
  if (const std::string& name = arguments.target.name;
      name.starts_with("pod/") || name.starts_with("deploy/"))
    return fail_usage(
        "collect cannot reach a pod; record, counters and heap can, or run collect on its node");
  HP_TRY(const RunLength length, RunLength::parse(arguments.duration));
  HP_TRY(const Paths paths, choose_paths(arguments));
  providers::ProviderFlags flags = arguments.providers;
  flags.wants_stacks = !paths.converted.empty();
  HP_TRY(providers::ProviderChoice choice, providers::choose_providers(flags));
  for (const std::string& warning : choice.warnings) print_warning(warning);
  HP_TRY(Outputs converted,
         Outputs::open(std::vector<std::string>(paths.converted.empty() ? 0 : 1, paths.converted),
                       {.live = false}));
  HP_TRY(TraceFile file, TraceFile::create(paths));
  catch_stop_signals();
  HP_TRY(const RuntimeTarget target,
         arguments.target.resolve(arguments.json || paths.trace == "/dev/stdout"));

  if (flags.providers.empty() && flags.profiles.empty() && flags.clr_events.empty() && !flags.wants_stacks)
    offer_sampler(target, choice);
  if (const std::string advice = providers::mono_advice(choice.providers, target.info); !advice.empty())
    print_notice(advice);
  HP_TRY(ipc::TracingRequest request, make_request(arguments, target, choice));
  eventpipe::TraceNames names(*target.endpoint, print_warning);
  if (request.rundown && !arguments.force)
    HP_CHECK(names.prepare(request, target.info, target.command != nullptr));
  HP_CHECK(counters::warm_up(target.peer(), request.providers, arguments.force, stop_requested));
  HP_TRY(const auto watch, guard_sampler(arguments, target, request));
  HP_TRY(auto session, eventpipe::Session::start(*target.endpoint, request, answer_deadline()));
  request.buffer_mb = session.buffer_mb();
  HP_CHECK(target.resume());
  print_notice(
      fmt::format("Collecting from {}{}; Ctrl-C stops and saves.", target.description, length.describe()));
  Collector collector(session, file, length);
  HP_TRY(const Ending ending, collector.run(names, [&] {
    if (watch) watch->poll();
    return watch && !arguments.force && !watch->pauses().harm().empty();
  }));
  if (watch) report_pauses(*watch, arguments.force);

  const eventpipe::Census& census = collector.census();
  if (eventpipe::asks_for_heap_walk(request.providers)) {
    print_notice(fmt::format("The heap dump paused the process for up to {}.",
                             format_duration(session.answer_ns() + session.stop_ns())));
  }
  target.report_command(ending == Ending::runtime_ended);
  // A runtime that exits in good order finishes the stream by itself.
  const bool partial = !census.is_whole() || ending == Ending::abandoned;
  const std::string why =
      describe(ending == Ending::stopped ? Ending::runtime_ended : ending, *target.endpoint);
  if (census.bytes() == 0) return fail("the runtime sent nothing: {}", why);
  if (partial && census.status()) print_warning("the trace is partial: " + why);
  if (!partial && ending == Ending::runtime_ended && !target.command)
    print_notice("Ended early: " + why + ".");
  warn_of_gaps(census, request);
  warn_of_silence(census, choice);
  HP_CHECK(print_outcome(census, request, paths, watch ? watch->pauses() : eventpipe::Pauses(), partial,
                         arguments.json));
  if (!paths.converted.empty()) HP_CHECK(convert_trace(file, paths, converted));
  if (ending == Ending::unanswered) return target.endpoint->explain({.error_number = ETIMEDOUT});
  return {};
}

}  // namespace

void add_collect_command(CommandLine& command_line) {
  Command& command =
      command_line.add("collect", "Save the EventPipe events of a .NET process as a .nettrace");
  const auto arguments = std::make_shared<CollectArguments>();
  arguments->target.add_to(command);
  command.option("--providers", "LIST", arguments->providers.providers,
                 "NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]], with commas between");
  command.option(
      "--profile", "LIST", arguments->providers.profiles,
      "dotnet-common (default), dotnet-sampled-thread-time, cpu-sampling, gc-verbose, gc-collect, "
      "database; for MonoVM mono-calls, mono-alloc, mono-gc, mono-startup, mono-lifetimes, mono-heap, "
      "mono-heap-now");
  command.option("--clrevents", "LIST", arguments->providers.clr_events,
                 "The runtime's keywords, as in gc+jit");
  command.option("--clreventlevel", "LEVEL", arguments->providers.clr_level,
                 "Their level: 0 to 5, or a name such as verbose (default informational)");
  command.option(
      "--buffersize", "MB", arguments->buffer_mb, 1, kLargestBufferMb,
      "The buffer in the target (default 256, or what its memory limit allows; 32 if that is unknown)");
  command.option("-d,--duration", "TIME", arguments->duration,
                 "30s, 5m or dd:hh:mm:ss (default: until Ctrl-C)");
  command.option("-o,--output", "FILE", arguments->output, "Where to save (default hotprobe-TIME.nettrace)");
  command.option("--format", "NAME", arguments->format, "Also write speedscope or chromium beside it");
  command.suggest("--format", "nettrace speedscope chromium");
  command.flag("--rundown", arguments->rundown, "List the names of all code at the end (default true)");
  command.flag("--force", arguments->force, "Go on where the session could get the target killed or frozen");
  command.flag("--show-child-io", arguments->show_child_io, "Show a COMMAND's output, as always");
  command.flag("--startup", arguments->target.startup,
               "On a device: start the app anew, and collect from its start");
  command.flag("--json", arguments->json, "Print what was saved as JSON");
  command.example(
      "  hotprobe collect 4711 -d 30s -o shop.nettrace\n"
      "  hotprobe collect container/3f2a9c --providers Shop-Orders --clrevents gc+exception\n"
      "  hotprobe collect --profile gc-verbose -- dotnet Shop.dll");
  command.run([arguments] { return collect(*arguments); });
}

}  // namespace hotprobe::cli
