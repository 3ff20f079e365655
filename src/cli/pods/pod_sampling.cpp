#include "cli/pods/pod_sampling.h"

#include <algorithm>

#include "cli/files/outputs.h"
#include "cli/files/runtime_tables.h"
#include "cli/pods/pod_capture.h"
#include "cli/remote/uploader.h"
#include "cli/targets/live_target.h"
#include "cli/terminal/messages.h"
#include "cli/views/summary_view.h"
#include "cli/views/top_loop.h"

namespace hotprobe::cli {
namespace {

constexpr int64_t kChunkNs = 10 * kSecond;
constexpr int64_t kProgressNs = 500 * kMillisecond;

// Finds mistakes before anything is started in the cluster, and returns the first event that is named.
Result<std::optional<profile::Event>> check_sampling(const std::string& name, kube::Words flags) {
  SamplingArguments sampling;
  CommandLine command_line;
  Command& command = command_line.add(name, "");
  sampling.add_events_to(command);
  sampling.add_to(command);
  command.run([] { return Result<>(); });
  flags.insert(flags.begin(), name);
  HP_CHECK(command_line.run(std::move(flags)));
  HP_CHECK(sampling.options());
  return sampling.first_event();
}

// Named after the target, so that two commands do not replace each other's file.
std::string default_output(const PodRequest& request) {
  const std::string& name = request.selection.target.name;
  return fmt::format("hotprobe-{}-{}.hotprobe", name.empty() ? "pods" : name,
                     format_time(unix_ns(), "%Y%m%d-%H%M%S"));
}

// Hands each chunk to `store`, and ends early if that fails.
Result<> sample_for(PodCapture& capture, int64_t duration_ns,
                    const std::function<Result<>(profile::Recording)>& store) {
  print_notice(fmt::format("Sampling {} for {}; Ctrl-C stops and saves.", capture.describe(),
                           format_duration(duration_ns)));
  Result<> stored;
  const Deadline end = Deadline::after(duration_ns);
  for (Deadline chunk_end = Deadline::after(kChunkNs); !end.passed() && !stop_requested() && stored;) {
    show_progress(fmt::format("{} of {}", format_duration(duration_ns - end.remaining_ns()),
                              format_duration(duration_ns)));
    if (!capture.run_until(Deadline::after(std::min(kProgressNs, end.remaining_ns())), stop_requested)) break;
    if (chunk_end.passed() && !end.passed()) {
      stored = store(capture.cut());
      chunk_end = Deadline::after(kChunkNs);
    }
  }
  show_progress("Detaching");
  const Result<> last = store(capture.stop());
  clear_progress();
  return stored ? last : stored;
}

}  // namespace

Result<> record_pods(const PodRequest& request) {
  const kube::Words flags = request.words_except(
      {"--duration", "--output", "--json", "--server", "--service", "--label", "--token-file", "--ca-file"});
  HP_TRY(const auto event, check_sampling(request.command, flags));
  HP_TRY(const int64_t duration_ns, parse_duration(request.value("--duration", "30s")));
  if (duration_ns == 0) return fail_usage("the duration must be more than 0");
  kube::Words paths = request.values("--output");
  if (paths.empty()) paths.push_back(default_output(request));
  HP_TRY(Outputs outputs, Outputs::open(paths, {.event = event}));
  HP_TRY(const auto upload,
         LiveUpload::open({request.value("--server"), request.value("--service"), request.values("--label"),
                           request.value("--token-file"), request.value("--ca-file")}));

  PodCapture capture(request);
  HP_CHECK(capture.start(flags));
  analysis::Summary summary(frame_rules());
  const Result<> stored = sample_for(capture, duration_ns, [&](profile::Recording chunk) {
    summary.add(chunk);
    upload->add(chunk);
    return outputs.add(std::move(chunk));
  });
  const Result<> finished = outputs.finish();
  const Result<> printed = print_summary(summary, request.has("--json"));
  if (const std::string& reason = summary.facts().partial_reason; !reason.empty())
    print_warning("the recording is partial: " + reason);
  for (const std::string& path : outputs.saved()) print_notice("Saved " + path);
  HP_CHECK(upload->finish());
  HP_CHECK(stored);
  HP_CHECK(finished);
  HP_CHECK(printed);
  return capture.verdict();
}

Result<> top_pods(const PodRequest& request) {
  const kube::Words flags = request.words_except({"--duration", "--interval", "--json"});
  HP_TRY(const auto event, check_sampling(request.command, flags));
  HP_TRY(const TopOptions options,
         TopOptions::parse(request.value("--duration"), request.value("--interval", "1s"), event,
                           request.has("--json")));
  PodCapture capture(request);
  HP_CHECK(capture.start(flags));
  if (options.on_screen) {
    capture.hold_messages();
  } else {
    print_notice(fmt::format("Sampling {}; Ctrl-C stops.", capture.describe()));
  }
  HP_CHECK(run_top(capture, options));
  return capture.verdict();
}

}  // namespace hotprobe::cli
