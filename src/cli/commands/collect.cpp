#include <unistd.h>

#include "base/encoding.h"
#include "base/messages.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags/target_flags.h"
#include "files/outputs.h"
#include "reach/collect.h"
#include "views/page.h"

namespace hotprobe::cli {
namespace {

constexpr int kLargestBufferMb = 1 << 20;

struct CollectArguments {
  TargetFlags target;
  dotnet::providers::ProviderFlags providers;
  std::string duration;
  std::string output;
  std::string format;
  std::string buffering;
  dotnet::events::StoppingFlags stopping;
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
  if (files::format_for(path)) {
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

Result<> print_outcome(const reach::Collected& trace, const std::string& path, bool json) {
  if (!json) {
    print_notice(fmt::format("Saved {}: {}, {} events, {} lost, {}", path, format_bytes(trace.bytes),
                             format_count(static_cast<int64_t>(trace.events)),
                             format_count(static_cast<int64_t>(trace.lost)),
                             trace.has_rundown ? "with a rundown" : "no rundown"));
    return {};
  }
  std::string providers;
  for (const auto& [asked, events] : trace.providers) {
    providers += fmt::format(R"({}{{"name":{},"keywords":"0x{:X}","level":{},"events":{}}})",
                             providers.empty() ? "" : ",", json_string(asked.name), asked.keywords,
                             asked.level, events);
  }
  return views::print_result(fmt::format(
      R"({{"file":{},"bytes":{},"events":{},"lost":{},"partial":{},"rundown":{},"buffer_mb":{},)"
      R"("pauses":{},"paused_ns":{},"longest_pause_ns":{},"providers":[{}]}})"
      "\n",
      json_string(path), trace.bytes, trace.events, trace.lost, trace.partial, trace.has_rundown,
      trace.buffer_mb, trace.pauses.count(), trace.pauses.total_ns(), trace.pauses.longest_ns(), providers));
}

Result<> collect(const CollectArguments& arguments) {
  HP_TRY(reach::Target target, arguments.target.target({}, arguments.json));
  if (target.name.starts_with("pod/") || target.name.starts_with("deploy/"))
    return fail_usage(
        "collect cannot reach a pod; record, counters and heap can, or run collect on its node");
  HP_TRY(const RunLength length, RunLength::parse(arguments.duration));
  HP_TRY(const Paths paths, choose_paths(arguments));
  const std::string buffering = to_lower(trim(arguments.buffering));
  const bool blocks = buffering == "block" || buffering == "1";
  if (!blocks && !buffering.empty() && buffering != "drop" && buffering != "0")
    return fail_usage("--buffering-mode takes Drop or Block, not '{}'", arguments.buffering);
  target.keeps_stdout_clean |= paths.trace == "/dev/stdout";
  catch_stop_signals();
  return reach::collect(
      target,
      {arguments.providers, length, paths.trace, paths.converted, arguments.buffer_mb, arguments.rundown,
       arguments.force, blocks, arguments.stopping},
      [&](const reach::Collected& trace) { return print_outcome(trace, paths.trace, arguments.json); });
}

}  // namespace

void add_collect_command(CommandLine& command_line) {
  Command& command =
      command_line.add("collect", "Save the EventPipe events of a .NET process as a .nettrace");
  const auto arguments = std::make_shared<CollectArguments>();
  arguments->target.add_target_to(command, /*has_devices=*/true);
  arguments->target.add_options_to(command);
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
  command.option("--buffering-mode", "MODE", arguments->buffering,
                 "Drop (default) loses events when that buffer is full; with Block, from .NET 11, the "
                 "application waits");
  command.suggest("--buffering-mode", "Drop Block");
  command.option("--stopping-event-provider-name", "NAME", arguments->stopping.provider,
                 "Stop at the first event of this provider");
  command.option("--stopping-event-event-name", "NAME", arguments->stopping.event,
                 "Only at this event of it, such as Method/JittingStarted");
  command.option("--stopping-event-payload-filter", "LIST", arguments->stopping.payload_filter,
                 "Only if it has these values: NAME:VALUE, with commas between");
  command.option("--dsrouter", "PROFILE", arguments->target.router,
                 "In place of a target, the app that a route reaches: android, android-emu, ios or ios-sim");
  command.suggest("--dsrouter", "android android-emu ios ios-sim");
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
