#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/live_target.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/summary_view.h"

namespace hotprobe::cli {
namespace {

constexpr int64_t kDefaultDurationNs = 30 * kSecond;
constexpr int64_t kUntilStoppedNs = 3650 * (86400 * kSecond);
constexpr int64_t kChunkNs = 10 * kSecond;
constexpr int64_t kProgressNs = 500 * kMillisecond;

struct Arguments {
  TargetArguments target;
  SamplingArguments sampling;
  std::string duration;
  std::vector<std::string> outputs;
  bool json = false;
};

Result<int64_t> choose_duration(const Arguments& arguments) {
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

Result<Outputs> open_outputs(const Arguments& arguments) {
  const bool named = !arguments.outputs.empty();
  auto outputs = Outputs::open(named ? arguments.outputs : std::vector{default_output()},
                               {.event = arguments.sampling.first_event()});
  if (!outputs && !named) return fail_with_fix(outputs.error().message, "name a writable path with -o");
  return outputs;
}

class Recorder {
 public:
  Recorder(LiveTarget& target, capture::Capture& capture, Outputs& outputs)
      : target_(target), capture_(capture), outputs_(outputs) {}

  void run(int64_t duration_ns) {
    const bool timed = duration_ns != kUntilStoppedNs;
    print_notice(
        fmt::format("Sampling {} {} with the {} engine; Ctrl-C stops and saves.", describe(target_.subject),
                    timed ? "for " + format_duration(duration_ns) : "until it exits", capture_.engine()));
    const Deadline end = Deadline::after(duration_ns);
    Deadline chunk_end = Deadline::after(kChunkNs);
    while (!end.passed() && !stop_requested() && stored_) {
      print_notes();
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
    if (!target_.launch) return last;
    const bool gone = last.cleanup == profile::Cleanup::target_gone || !target_.subject.process.alive();
    const auto status = target_.launch->exit_status(gone ? kSecond : 0);
    print_notice(status ? "The command " + capture::describe_exit(*status) + "."
                        : "The command still runs, and is now ended with SIGTERM.");
    // That a command of ours ends is what we were waiting for.
    if (status && WIFEXITED(*status) && last.partial_reason == "the process exited")
      last.partial_reason.clear();
    return last;
  }

  void store(profile::Recording chunk) {
    summary_.add(chunk);
    if (auto added = outputs_.add(std::move(chunk)); !added && stored_) stored_ = std::move(added);
  }

  void print_notes() {
    for (const std::string& note : capture_.take_new_notes()) print_warning(note);
  }

  LiveTarget& target_;
  capture::Capture& capture_;
  Outputs& outputs_;
  analysis::Summary summary_;
  Result<> stored_;
};

Result<> record(const Arguments& arguments) {
  HP_CHECK(arguments.target.check());
  HP_TRY(const capture::Options options, arguments.sampling.options());
  HP_TRY(const int64_t duration_ns, choose_duration(arguments));
  catch_stop_signals();
  HP_TRY(Outputs outputs, open_outputs(arguments));
  HP_TRY(LiveTarget target, arguments.target.resolve(arguments.json));
  HP_TRY(const auto capture, capture::Capture::start(target.subject, options));

  Recorder recorder(target, *capture, outputs);
  recorder.run(duration_ns);
  const Result<> finished = outputs.finish();
  const Result<> printed = print_summary(recorder.summary(), arguments.json);
  const profile::Recording& facts = recorder.summary().facts();
  if (!facts.partial_reason.empty()) print_warning("the recording is partial: " + facts.partial_reason);
  for (const std::string& path : outputs.saved()) print_notice("Saved " + path);

  HP_CHECK(recorder.stored());
  HP_CHECK(finished);
  HP_CHECK(printed);
  return check_left_clean(target, facts);
}

}  // namespace

void add_record_command(CommandLine& command_line) {
  auto arguments = std::make_shared<Arguments>();
  Command& command =
      command_line.add("record", "Sample a running process, print its hot spots and save them");
  arguments->target.add_to(command);
  command.option("-d,--duration", "TIME", arguments->duration,
                 "How long: 500ms, 30s, 5m (default 30s; a COMMAND until it exits)");
  arguments->sampling.add_events_to(command);
  command.option("-o,--output", "FILE", arguments->outputs,
                 "Where to save, by extension: .hotprobe .html .pprof .speedscope.json .folded .trace.json");
  arguments->sampling.add_to(command);
  command.flag("--json", arguments->json, "Print the summary as JSON");
  command.example(
      "  hotprobe record 4711 -d 10s\n"
      "  hotprobe record container/3f2a9c -o shop.hotprobe -o shop.html\n"
      "  hotprobe record -e cpu -- dotnet Shop.dll");
  command.run([arguments] { return record(*arguments); });
}

}  // namespace hotprobe::cli
