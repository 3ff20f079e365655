#include "base/messages.h"
#include "base/run_length.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/sample_choice.h"
#include "cli/flags/sampling_flags.h"
#include "cli/flags/server_link.h"
#include "cli/flags/target_flags.h"
#include "files/outputs.h"
#include "files/runtime_tables.h"
#include "views/summary_view.h"

namespace hotprobe::cli {
namespace {

constexpr int64_t kChunkNs = 10 * kSecond;
constexpr int64_t kProgressNs = 500 * kMillisecond;

struct RecordArguments {
  TargetFlags target;
  SamplingFlags sampling;
  std::string duration;
  std::string slower_than;
  std::vector<std::string> outputs;
  ServerLink server;
  bool json = false;
};

Result<files::Outputs> open_outputs(const RecordArguments& arguments) {
  const bool named = !arguments.outputs.empty();
  auto outputs =
      files::Outputs::open(named ? arguments.outputs : std::vector{arguments.target.default_output()},
                           {.event = arguments.sampling.first_event()});
  if (!outputs && !named) return fail_with_fix(outputs.error().message, "name a writable path with -o");
  return outputs;
}

// Hands each chunk to `store`, and ends early if that fails.
Result<> sample_for(reach::Sampling& sampling, RunLength length,
                    const std::function<Result<>(profile::Recording)>& store) {
  print_notice(
      fmt::format("Sampling {}{}{}; Ctrl-C stops and saves.", sampling.description(),
                  length.is_timed() ? length.describe() : " until it exits",
                  sampling.engine().empty() ? "" : fmt::format(" with the {} engine", sampling.engine())));
  Result<> stored;
  const auto keep = [&](profile::Recording chunk) {
    if (Result<> added = store(std::move(chunk)); stored) stored = std::move(added);
  };
  Deadline next_progress = Deadline::after(0);
  const auto cancelled = [&] {
    if (next_progress.passed()) {
      next_progress = Deadline::after(kProgressNs);
      for (const std::string& note : sampling.take_new_notes()) print_warning(note);
      const auto samples = static_cast<int64_t>(sampling.samples_so_far());
      show_progress(fmt::format("{}{}{}", format_duration(length.elapsed_ns()),
                                length.is_timed() ? " of " + format_duration(length.duration_ns) : "",
                                samples > 0 ? fmt::format(", {} samples", format_count(samples)) : ""));
    }
    return stop_requested() || !stored;
  };
  length.begin();
  if (!cancelled()) sampling.pump(length.duration_ns, kChunkNs, cancelled, keep);
  show_progress("Detaching");
  keep(sampling.stop());
  clear_progress();
  return stored;
}

Result<> record(runtime::Drivers drivers, const RecordArguments& arguments) {
  HP_TRY(const reach::Target target, arguments.target.target(drivers, arguments.json));
  HP_TRY(reach::SampleRequest request, arguments.sampling.request());
  HP_TRY(auto slow, choose_slow_requests(arguments.slower_than));
  if (slow) request.options.events.requests = true;
  HP_TRY(const RunLength length,
         RunLength::parse(arguments.duration.empty() && target.command.empty() ? "30s" : arguments.duration));
  HP_CHECK(arguments.server.check());
  std::optional<server::Uploader> uploader;
  if (arguments.server.is_set()) {
    HP_TRY(uploader, arguments.server.uploader());
    HP_CHECK(uploader->check_access());
  }
  server::LiveUpload upload(std::move(uploader));
  catch_stop_signals();
  HP_TRY(files::Outputs outputs, open_outputs(arguments));
  HP_TRY(const auto sampling, reach::start_sampling(target, request));

  analysis::Summary summary(files::frame_rules());
  const auto keep = [&](std::vector<profile::Recording> chunks) -> Result<> {
    for (profile::Recording& chunk : chunks) {
      summary.add(chunk);
      upload.add(chunk);
      HP_CHECK(outputs.add(std::move(chunk)));
    }
    return {};
  };
  Result<> stored = sample_for(*sampling, length, [&](profile::Recording chunk) {
    std::vector<profile::Recording> chunks;
    chunks.push_back(std::move(chunk));
    return keep(slow ? slow->add(std::move(chunks.front())) : std::move(chunks));
  });
  if (slow && stored) stored = keep(slow->finish());
  if (const Result<> found = slow ? check_slow_requests(*slow, arguments.slower_than) : Result<>(); !found)
    print_warning(found.error().message);
  const Result<> finished = outputs.finish();
  const Result<> printed = views::print_summary(summary, arguments.json);
  if (const std::string& reason = summary.facts().partial_reason; !reason.empty())
    print_warning("the recording is partial: " + reason);
  for (const std::string& path : outputs.saved()) print_notice("Saved " + path);
  const Result<> uploaded = upload.finish();
  for (const Result<>& step : {stored, finished, printed, uploaded}) HP_CHECK(step);
  return sampling->verdict();
}

}  // namespace

void add_record_command(CommandLine& command_line, runtime::Drivers drivers) {
  auto arguments = std::make_shared<RecordArguments>();
  Command& command =
      command_line.add("record", "Sample a running process, print its hot spots and save them");
  arguments->target.add_target_to(command, /*has_devices=*/true);
  command.option("-d,--duration", "TIME", arguments->duration,
                 "How long: 500ms, 30s, 5m (default 30s; a COMMAND until it exits)");
  arguments->sampling.add_events_to(command);
  command.option("-o,--output", "FILE", arguments->outputs,
                 "Where to save, by extension: .hotprobe .html .pprof .speedscope.json .folded .trace.json");
  command.option("--slower-than", "TIME", arguments->slower_than,
                 "Keep only the requests that take this long, such as 500ms");
  arguments->sampling.add_to(command);
  command.flag("--startup", arguments->target.startup,
               "Start .NET suspended, and record from its first moment, with JIT and loads");
  arguments->target.add_options_to(command);
  arguments->server.add_to(command, "Also send it to this hotprobe server, as it is recorded",
                           "Label it, such as version=1.4");
  command.flag("--json", arguments->json, "Print the summary as JSON");
  arguments->target.add_pod_options_to(command);
  command.example(
      "  hotprobe record 4711 -d 10s\n"
      "  hotprobe record container/3f2a9c -o shop.hotprobe -o shop.html\n"
      "  hotprobe record 4711 -e cpu,alloc,lock,exception,gc\n"
      "  hotprobe record --startup -d 5s -- dotnet Shop.dll");
  command.run([drivers, arguments] { return record(drivers, *arguments); });
}

}  // namespace hotprobe::cli
