#include "cli/pods/pod_targets.h"

#include <unistd.h>

#include <algorithm>

#include "base/environment.h"
#include "base/stop_signals.h"
#include "cli/pods/pod_sampling.h"
#include "cli/pods/pod_text.h"
#include "cli/terminal/messages.h"

namespace hotprobe::cli {
namespace {

struct Arguments {
  kube::Selection selection;
  kube::HostOptions hosts;
  std::string context;
  std::string process;
  std::vector<std::string> names;  // of the options above
};

using Handler = Result<> (*)(const PodRequest&);

void add_options(Command& command, bool with_letters, Arguments& arguments) {
  const auto add = [&](const std::string& letter, const std::string& name, const char* value_name,
                       std::string& value, const std::string& help) {
    const bool lettered = with_letters && !letter.empty() && !command.has_option(letter);
    command.option(lettered ? letter + "," + name : name, value_name, value, "Kubernetes: " + help);
    arguments.names.push_back(name);
  };
  add("-n", "--namespace", "NAME", arguments.selection.space,
      "the namespace of the TARGET pod/NAME or deploy/NAME");
  add("-c", "--container", "NAME", arguments.selection.container,
      "the container (default: the one with .NET or PHP)");
  add("-l", "--selector", "LABELS", arguments.selection.selector,
      "all pods with these labels, such as app=shop");
  add("", "--process", "PID|TEXT", arguments.process, "the process, in a container with several");
  add("", "--context", "NAME", arguments.context, "kubectl's context");
  add("", "--image", "IMAGE", arguments.hosts.image, "hotprobe's image, for a node without an agent");
  add("", "--agent-namespace", "NAME", arguments.hosts.space, "where the agents are, or may be started");
}

void default_to(std::string& value, const char* variable, const char* otherwise) {
  if (value.empty()) value = environment_variable(variable);
  if (value.empty()) value = otherwise;
}

// Leaves the command's own options in the request. False if the target is not in a cluster.
Result<bool> settle_target(PodRequest& request, const Arguments& arguments) {
  const std::string word = request.value("TARGET");
  const bool is_file = request.command == "heap" && access(word.c_str(), F_OK) == 0;
  const std::optional<kube::Target> target = is_file ? std::nullopt : kube::Target::parse(word);
  const bool selects = request.has("--selector");
  if (!target && !selects) {
    for (const std::string& name : arguments.names) {
      if (!request.has(name)) continue;
      // The .NET tools, and our other commands, give -n other meanings.
      const char* hint = request.command == "heap" ? "; for rows write --limit, for a process --name"
                                                   : "; for a process write --name";
      return fail_usage("{} goes with pod/NAME, deploy/NAME or --selector{}", name,
                        name == "--namespace" && request.command != "trace" ? hint : "");
    }
    return false;
  }
  // As after -p, trace's first word is a pattern if there is no other use for it.
  const bool is_pattern = !target && request.command == "trace";
  const bool is_another = !target && !is_pattern && !word.empty();
  if (is_another || !request.words_of({"--", "--pid", "--process-id", "--name", "--diagnostic-port"}).empty())
    return fail_usage("name either pods or another target, not both");
  if (request.has("--startup")) return fail_usage("--startup cannot start a pod anew");
  request.selection.target = target.value_or(kube::Target());
  std::erase_if(request.options, [&](const GivenOption& option) {
    return (option.name == "TARGET" && !is_pattern) || std::ranges::count(arguments.names, option.name) > 0;
  });
  return true;
}

void add_to_command(Command& command, const std::string& name, Handler handle, const RunCommand& run) {
  const auto arguments = std::make_shared<Arguments>();
  add_options(command, name != "trace", *arguments);  // as in phptrace, its letters count calls
  command.extend_help("TARGET", "container/ID", ", pod/NAME, deploy/NAME");
  const bool needs_target = command.make_optional("TARGET");
  command.run([=, &command, local = command.action()]() -> Result<> {
    PodRequest request{name,
                       command.given(),
                       kube::Kubectl(arguments->context),
                       arguments->selection,
                       arguments->hosts,
                       arguments->process,
                       run};
    HP_TRY(const bool in_cluster, settle_target(request, *arguments));
    if (!in_cluster && needs_target && !request.has("TARGET"))
      return fail_usage("TARGET is required; see hotprobe {} --help", name);
    if (!in_cluster) return local();

    default_to(request.hosts.image, "HOTPROBE_IMAGE", "localhost/hotprobe:" HOTPROBE_VERSION);
    default_to(request.hosts.space, "HOTPROBE_AGENT_NAMESPACE", "");
    request.hosts.notify = print_notice;
    request.hosts.cancelled = stop_requested;
    HP_CHECK(request.selection.check());
    HP_CHECK(request.hosts.check());
    catch_stop_signals();
    return handle(request);
  });
}

}  // namespace

void add_pod_targets(CommandLine& command_line, const RunCommand& run) {
  const std::pair<const char*, Handler> handlers[] = {{"record", record_pods},  {"top", top_pods},
                                                      {"dump", report_on_pods}, {"doctor", report_on_pods},
                                                      {"trace", trace_pods},    {"counters", count_in_pods},
                                                      {"heap", heap_of_pods}};
  for (const auto& [name, handle] : handlers) {
    if (Command* command = command_line.find(name)) add_to_command(*command, name, handle, run);
  }
}

}  // namespace hotprobe::cli
