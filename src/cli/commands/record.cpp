#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/find.h"
#include "capture/own_command.h"
#include "cli/commands/commands.h"
#include "cli/files/outputs.h"
#include "cli/files/runtime_tables.h"
#include "cli/remote/uploader.h"
#include "cli/targets/live_target.h"
#include "cli/terminal/messages.h"
#include "cli/views/summary_view.h"
#include "dotnet/live/driver.h"
#include "dotnet/live/endpoint_capture.h"

namespace hotprobe::cli {
namespace {

constexpr int64_t kDefaultDurationNs = 30 * kSecond;
constexpr int64_t kUntilStoppedNs = 3650 * (86400 * kSecond);
constexpr int64_t kChunkNs = 10 * kSecond;
constexpr int64_t kProgressNs = 500 * kMillisecond;

struct RecordArguments {
  TargetArguments target;
  SamplingArguments sampling;
  std::string duration;
  std::vector<std::string> outputs;
  ServerLink server;
  bool json = false;
};

Result<int64_t> choose_duration(const RecordArguments& arguments) {
  if (arguments.duration.empty()) return arguments.target.is_command() ? kUntilStoppedNs : kDefaultDurationNs;
  HP_TRY(const int64_t duration_ns, parse_duration(arguments.duration));
  if (duration_ns == 0) return fail_usage("the duration must be more than 0");
  return duration_ns;
}

// A name that replaces nothing.
std::string default_output() {
  const std::string stem = "hotprobe-" + format_time(unix_ns(), "%Y%m%d-%H%M%S");
  std::string path = stem + ".hotprobe";
  if (access(path.c_str(), F_OK) == 0) path = fmt::format("{}-{}.hotprobe", stem, getpid());
  return path;
}

Result<Outputs> open_outputs(const RecordArguments& arguments) {
  const bool named = !arguments.outputs.empty();
  auto outputs = Outputs::open(named ? arguments.outputs : std::vector{default_output()},
                               {.event = arguments.sampling.first_event()});
  if (!outputs && !named) return fail_with_fix(outputs.error().message, "name a writable path with -o");
  return outputs;
}

// A target and its running capture.
struct Recorded {
  std::optional<RuntimeTarget> runtime;  // behind a port, on a device, or started suspended
  std::unique_ptr<LiveTarget> local;
  std::unique_ptr<profile::ChunkSource> capture;

  std::string description() const { return local ? describe(local->subject) : runtime->description; }

  // For `-- COMMAND`, says how it ended, and notes a failure in the recording. True if it exited by itself.
  bool report_command(profile::Recording& last) const {
    const bool gone =
        last.cleanup == profile::Cleanup::target_gone || last.end_reason == profile::EndReason::target_gone;
    std::optional<int> status;
    if (runtime && runtime->command) {
      runtime->report_command(gone);
      status = runtime->command->exit_status();
    } else if (local && local->launch) {
      status = local->launch->exit_status(gone || !local->subject.process.alive() ? kSecond : 0);
      print_notice(status ? "The command " + describe_exit(*status) + "."
                          : "The command still runs, and is now ended with SIGTERM.");
    } else {
      return false;
    }
    if (status && *status != 0) last.notes.emplace_back("the command " + describe_exit(*status));
    if (gone && !status)
      last.notes.emplace_back("the command went on, but only its first runtime was recorded");
    return status && WIFEXITED(*status);
  }
};

Result<> attach_behind_port(runtime::Drivers drivers, Recorded& recorded, const runtime::Options& options) {
  const RuntimeTarget& runtime = *recorded.runtime;
  HP_TRY(runtime::Subject found, capture::examine(drivers, runtime.view->pid()));
  if (dotnet::live::runtime_of(found) == nullptr)
    return fail("process {} no longer runs .NET", found.process.pid());
  recorded.local = std::make_unique<LiveTarget>(std::nullopt, std::move(found));
  runtime::Subject& subject = recorded.local->subject;
  HP_TRY(recorded.capture,
         runtime.command || runtime.peer().may_be_suspended()
             ? capture::Capture::start_suspended(subject, dotnet::live::SuspendedAtPort(*runtime.endpoint),
                                                 options, !runtime.command)
             : capture::Capture::start(subject, options));
  return {};
}

Result<Recorded> start_recording(runtime::Drivers drivers, const RecordArguments& arguments,
                                 runtime::Options options) {
  const RuntimeArguments& words = arguments.target.runtime();
  Recorded recorded;
  // A command that is followed needs no suspended start: it is sampled as soon as it is there.
  const bool suspends = words.startup && (words.command.empty() ||
                                          !capture::is_followed_program(drivers, words.command.front()));
  if (!suspends && !words.is_endpoint_only()) {
    HP_TRY(LiveTarget target, arguments.target.resolve(drivers, arguments.json));
    if (target.launch)
      target.subject = capture::with_later_runs(std::move(target.subject), target.launch->pid());
    recorded.local = std::make_unique<LiveTarget>(std::move(target));
    HP_TRY(recorded.capture, capture::Capture::start(recorded.local->subject, options));
    return recorded;
  }

  if (words.startup) options.events.jit = options.events.loads = true;
  auto resolved = words.resolve(arguments.json);
  if (!resolved && !words.command.empty() && !resolved.error().fix.empty())
    resolved.error().fix += "; for PHP, leave out --startup";
  HP_TRY(recorded.runtime, std::move(resolved));
  const RuntimeTarget& runtime = *recorded.runtime;
  // The runtime's own sampler suspends it, and so is only for a process that we cannot attach to.
  const bool stays_suspended = !runtime.resumes && runtime.peer().may_be_suspended();
  if (runtime.view && (runtime.command || (options.samples() && !stays_suspended))) {
    const Result<> attached = attach_behind_port(drivers, recorded, options);
    if (attached) return recorded;
    if (runtime.command) return Failure(attached.error());
    recorded.local.reset();
    print_warning("using the runtime's own sampler, because " + attached.error().message);
  }
  if (options.rates.cpu_hz > 0 && arguments.sampling.names_events())
    print_warning("cpu time cannot be sampled through a connection alone; wall time is recorded instead");
  HP_TRY(recorded.capture, dotnet::live::EndpointCapture::start({runtime.peer(), runtime.resumes}, options));
  return recorded;
}

class Recorder {
 public:
  Recorder(const Recorded& target, Outputs& outputs, LiveUpload& upload)
      : target_(target), capture_(*target.capture), outputs_(outputs), upload_(upload) {}

  void run(int64_t duration_ns) {
    const bool timed = duration_ns != kUntilStoppedNs;
    print_notice(
        fmt::format("Sampling {} {} with the {} engine; Ctrl-C stops and saves.", target_.description(),
                    timed ? "for " + format_duration(duration_ns) : "until it exits", capture_.engine()));
    const Deadline end = Deadline::after(duration_ns);
    Deadline chunk_end = Deadline::after(kChunkNs);
    while (!end.passed() && !stop_requested() && stored_) {
      print_notes();
      if (target_.runtime) target_.runtime->endpoint->tend();
      show_progress(fmt::format("{}{}, {} samples", format_duration(duration_ns - end.remaining_ns()),
                                timed ? " of " + format_duration(duration_ns) : "",
                                format_count(static_cast<int64_t>(capture_.samples_so_far()))));
      if (!capture_.run_until(Deadline::after(std::min(kProgressNs, end.remaining_ns())), stop_requested))
        break;
      if (chunk_end.passed() && !end.passed()) {
        store(capture_.cut());
        chunk_end = Deadline::after(kChunkNs);
      }
    }
    show_progress("Detaching");
    store(stop());
    clear_progress();
  }

  const analysis::Summary& summary() const { return summary_; }
  const Result<>& stored() const { return stored_; }

 private:
  profile::Recording stop() {
    profile::Recording last = capture_.stop();
    // That a command of ours ends is what we were waiting for.
    if (target_.report_command(last) && last.end_reason == profile::EndReason::target_gone)
      last.set_interruption({});
    return last;
  }

  void store(profile::Recording chunk) {
    summary_.add(chunk);
    upload_.add(chunk);
    if (auto added = outputs_.add(std::move(chunk)); !added && stored_) stored_ = std::move(added);
  }

  void print_notes() {
    for (const std::string& note : capture_.take_new_notes()) print_warning(note);
  }

  const Recorded& target_;
  profile::ChunkSource& capture_;
  Outputs& outputs_;
  LiveUpload& upload_;
  analysis::Summary summary_{frame_rules()};
  Result<> stored_;
};

Result<> record(runtime::Drivers drivers, const RecordArguments& arguments) {
  HP_CHECK(arguments.target.check());
  HP_CHECK(arguments.target.runtime().check_startup());
  HP_TRY(const runtime::Options options, arguments.sampling.options());
  HP_TRY(const int64_t duration_ns, choose_duration(arguments));
  HP_TRY(const auto upload, LiveUpload::open(arguments.server));
  catch_stop_signals();
  HP_TRY(Outputs outputs, open_outputs(arguments));
  HP_TRY(const Recorded target, start_recording(drivers, arguments, options));

  Recorder recorder(target, outputs, *upload);
  recorder.run(duration_ns);
  const Result<> finished = outputs.finish();
  const Result<> printed = print_summary(recorder.summary(), arguments.json);
  const profile::Recording& facts = recorder.summary().facts();
  if (!facts.partial_reason.empty()) print_warning("the recording is partial: " + facts.partial_reason);
  for (const std::string& path : outputs.saved()) print_notice("Saved " + path);
  const Result<> uploaded = upload->finish();

  HP_CHECK(recorder.stored());
  HP_CHECK(finished);
  HP_CHECK(printed);
  HP_CHECK(uploaded);
  if (target.local) return check_left_clean(*target.local, facts);
  if (facts.cleanup == profile::Cleanup::unconfirmed)
    return target.runtime->endpoint->explain({.error_number = ETIMEDOUT});
  return {};
}

}  // namespace

void add_record_command(CommandLine& command_line, runtime::Drivers drivers) {
  auto arguments = std::make_shared<RecordArguments>();
  Command& command =
      command_line.add("record", "Sample a running process, print its hot spots and save them");
  arguments->target.runtime().add_target_to(command);
  command.option("-d,--duration", "TIME", arguments->duration,
                 "How long: 500ms, 30s, 5m (default 30s; a COMMAND until it exits)");
  arguments->sampling.add_events_to(command);
  command.option("-o,--output", "FILE", arguments->outputs,
                 "Where to save, by extension: .hotprobe .html .pprof .speedscope.json .folded .trace.json");
  arguments->sampling.add_to(command);
  command.flag("--startup", arguments->target.runtime().startup,
               "Start .NET suspended, and record from its first moment, with JIT and loads");
  arguments->target.runtime().add_options_to(command);
  LiveUpload::add_options(command, arguments->server);
  command.flag("--json", arguments->json, "Print the summary as JSON");
  command.example(
      "  hotprobe record 4711 -d 10s\n"
      "  hotprobe record container/3f2a9c -o shop.hotprobe -o shop.html\n"
      "  hotprobe record 4711 -e cpu,alloc,lock,exception,gc\n"
      "  hotprobe record --startup -d 5s -- dotnet Shop.dll");
  command.run([drivers, arguments] { return record(drivers, *arguments); });
}

}  // namespace hotprobe::cli
