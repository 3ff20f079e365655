#include <algorithm>
#include <list>
#include <map>

#include "base/messages.h"
#include "base/run_length.h"
#include "cli/commands/commands.h"
#include "cli/flags/sampling_flags.h"
#include "cli/flags/server_query.h"
#include "cli/flags/target_flags.h"
#include "files/outputs.h"
#include "files/runtime_tables.h"
#include "reach/inquiry.h"
#include "views/why_view.h"

namespace hotprobe::cli {
namespace {

struct WhyArguments {
  TargetFlags target;
  SampleChoice choice;
  ServerQuery server;
  std::string duration;
  std::vector<std::string> outputs;
  std::vector<std::string> routes;
  bool sampler = false;
  bool json = false;
};

// The processes that have been looked at.
class Examinations {
 public:
  analysis::Summary& add(views::Examined examined) {
    examined.summary =
        &summaries_.emplace_back(files::frame_rules(), analysis::SummaryOptions{.only_findings = true});
    all_.push_back(std::move(examined));
    return summaries_.back();
  }

  Result<> print(bool json) const {
    if (all_.empty()) return {};
    return views::print_result(json ? views::why_json(all_)
                                    : views::why_page(all_, views::Terminal::of_stdout()).text());
  }

 private:
  std::list<analysis::Summary> summaries_;
  std::vector<views::Examined> all_;
};

Result<> explain_saved(const WhyArguments& arguments) {
  if (!arguments.duration.empty() || !arguments.outputs.empty() || !arguments.routes.empty() ||
      arguments.sampler)
    return fail_usage("-d, -o, --route and --sampler go with a running target, not with a file or a server");
  const std::string& name = arguments.target.name;
  std::vector<ServerQuery::Replica> replicas;
  if (arguments.server.is_set()) {
    HP_TRY(replicas, arguments.server.replicas(name, arguments.choice.range));
  } else {
    HP_TRY(files::Input file, arguments.server.input(name, {}, ServerQuery::Need::timeline));
    replicas.push_back({"", std::move(file), {name}});
  }
  Examinations examinations;
  for (const auto& [replica, input, words] : replicas) {
    analysis::Summary& summary = examinations.add({.name = replica, .recording = words});
    HP_CHECK(arguments.choice.read(input, std::nullopt, [&](const profile::Recording& chunk) {
      summary.add(chunk);
      return Result<>();
    }));
  }
  return examinations.print(arguments.json);
}

// Each replica has findings of its own, and so files of its own: NAME.POD.hotprobe.
std::vector<std::string> paths_for(std::vector<std::string> paths, const std::string& pod) {
  for (std::string& path : paths) {
    if (!pod.empty()) path.insert(std::min(path.find('.', path.rfind('/') + 1), path.size()), "." + pod);
  }
  return paths;
}

class LiveInquiry {
 public:
  LiveInquiry(const WhyArguments& arguments, bool is_several, const RunLength& length)
      : arguments_(arguments), is_several_(is_several), length_(length), paths_(arguments.outputs) {
    if (std::ranges::none_of(paths_, [](const std::string& path) {
          return files::format_for(path) == files::Format::hotprobe;
        }))
      paths_.push_back(arguments.target.default_output());
  }

  // A folder that cannot be written must not keep anybody from the answer, unless they have named it.
  Result<> check_outputs() {
    HP_CHECK(files::Outputs::open(arguments_.outputs, {}));
    if (const auto opened = files::Outputs::open(paths_, {}); !opened) {
      print_warning(opened.error().message + "; name a writable path with -o to keep the recording");
      paths_ = arguments_.outputs;
    }
    return {};
  }

  Result<> take(const reach::Origin& origin, reach::InquiryRequest::Answer answer) {
    if (const auto* reached = std::get_if<reach::Reached>(&answer)) {
      print_notice(fmt::format("Looking at {}{}{}.", is_several_ ? origin.pod + ": " : "",
                               reached->description, length_.describe()));
      return {};
    }
    auto& chunk = std::get<profile::Recording>(answer);
    for (profile::Process& process : chunk.processes) {
      if (!origin.pod.empty()) process.labels["pod"] = origin.pod;
    }
    if (!looks_.contains(origin)) HP_CHECK(begin(origin));
    Look& look = looks_.at(origin);
    look.summary->add(chunk);
    if (Result<> added = look.outputs.add(std::move(chunk)); saved_) saved_ = std::move(added);
    return {};
  }

  Result<> finish() {
    for (auto& [origin, look] : looks_) {
      if (Result<> finished = look.outputs.finish(); saved_) saved_ = std::move(finished);
    }
    HP_CHECK(examinations_.print(arguments_.json));
    for (const auto& [origin, look] : looks_) {
      for (const std::string& path : look.outputs.saved()) print_notice("Saved " + path);
    }
    return saved_;
  }

 private:
  struct Look {
    analysis::Summary* summary;
    files::Outputs outputs;
  };

  Result<> begin(const reach::Origin& origin) {
    const std::vector<std::string> paths = paths_for(paths_, is_several_ ? origin.pod : "");
    HP_TRY(files::Outputs outputs, files::Outputs::open(paths, {}));
    views::Examined examined{.name = origin.pod, .target = arguments_.target.words(origin.pod)};
    for (const std::string& path : paths) {
      if (files::format_for(path) == files::Format::hotprobe) examined.recording = {path};
    }
    looks_.emplace(origin, Look{&examinations_.add(std::move(examined)), std::move(outputs)});
    return {};
  }

  const WhyArguments& arguments_;
  bool is_several_;
  const RunLength& length_;
  std::vector<std::string> paths_;
  Examinations examinations_;
  std::map<reach::Origin, Look> looks_;
  Result<> saved_;
};

Result<> explain_running(runtime::Drivers drivers, const WhyArguments& arguments) {
  const SampleChoice& choice = arguments.choice;
  if (!choice.endpoints.empty() || !choice.trace_id.empty() || !choice.slower_than.empty() ||
      choice.range.is_set())
    return fail_usage("--endpoint, --trace-id, --slower-than, --from and --to go with a file or a server");
  HP_TRY(const reach::Target target, arguments.target.target(drivers, arguments.json));
  HP_TRY(const RunLength length, RunLength::parse(arguments.duration.empty() ? "10s" : arguments.duration));
  HP_CHECK(check_routes(arguments.routes));
  catch_stop_signals();
  LiveInquiry inquiry(arguments, target.is_several, length);
  HP_CHECK(inquiry.check_outputs());
  const reach::InquiryRequest request{length.duration_ns, arguments.sampler, choice.own, arguments.routes};
  const Result<> looked = reach::run(target, request, {std::bind_front(&LiveInquiry::take, &inquiry)});
  HP_CHECK(inquiry.finish());
  return looked;
}

}  // namespace

void add_why_command(CommandLine& command_line, runtime::Drivers drivers) {
  const auto arguments = std::make_shared<WhyArguments>();
  Command& command =
      command_line.add("why", "Name the likely cause of a process's trouble, with the evidence");
  arguments->target.add_target_to(command, /*has_devices=*/true);
  command.extend_help("TARGET", "ios/DEVICE", ", or a recording");
  command.option("-d,--duration", "TIME", arguments->duration, "How long to look (default 10s)");
  command.option("-o,--output", "FILE", arguments->outputs,
                 "Where to save the recording, and any report: .hotprobe, .html");
  command.flag("--sampler", arguments->sampler,
               "On a device or behind a port: take stacks with the runtime's sampler, which pauses it");
  add_route_option(command, arguments->routes);
  arguments->choice.add_to(command);
  arguments->target.add_options_to(command);
  command.flag("--json", arguments->json, "Print JSON");
  arguments->server.add_to(command);
  arguments->target.add_pod_options_to(command);
  command.example(
      "  hotprobe why 4711\n"
      "  hotprobe why deploy/checkout -n shop\n"
      "  hotprobe why shop.hotprobe\n"
      "  hotprobe why --server http://localhost:7070 --service shop --from 10m");
  command.run([drivers, arguments] {
    if (!arguments->target.names_any() && !arguments->server.is_set())
      return Result<>(fail_usage(
          "name a target, such as a PID or deploy/NAME; a recording; or --server URL with --service NAME"));
    return arguments->server.is_set() || arguments->target.names_file()
               ? explain_saved(*arguments)
               : explain_running(drivers, *arguments);
  });
}

}  // namespace hotprobe::cli
