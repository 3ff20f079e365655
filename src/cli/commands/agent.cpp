#include "agent/agent.h"

#include <nlohmann/json.hpp>

#include "agent/status.h"
#include "agent/transport.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "views/agent_status.h"
#include "views/page.h"

namespace hotprobe::cli {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxStatusBytes = size_t{256} << 20;

struct AgentArguments {
  std::string action;
  std::string config_file;
  std::map<std::string, std::string> flags;
  bool json = false;
};

// A flag goes before the file, and that before what Kubernetes puts into the environment.
Result<agent::Settings> gather_settings(const AgentArguments& arguments) {
  agent::Settings settings;
  if (!arguments.config_file.empty()) {
    HP_TRY(const std::string text, read_file(arguments.config_file, agent::kMaxConfigBytes));
    HP_TRY(settings, agent::parse_settings(text, arguments.config_file));
  }
  for (const auto& [name, value] : arguments.flags) {
    if (!value.empty()) settings[name] = {value, "--" + name};
  }
  if (settings["node"].value.empty()) settings["node"] = {environment_variable("NODE_NAME"), "NODE_NAME"};
  const std::string host = environment_variable("KUBERNETES_SERVICE_HOST");
  if (settings["api-server"].value.empty() && !host.empty()) {
    const HostPort address{
        host, parse_number<uint16_t>(environment_variable("KUBERNETES_SERVICE_PORT")).value_or(443)};
    settings["api-server"] = {"https://" + address.text(), "KUBERNETES_SERVICE_HOST"};
  }
  return settings;
}

Result<> print_settings(agent::Settings settings, const agent::Config& config, bool json) {
  for (const agent::Destination& destination : config.destinations) {
    if (!destination.url) continue;
    HP_CHECK(agent::make_transport(destination, config, {}));
    settings[std::string(to_string(destination.format))].value =
        destination.url->text();  // without a password
  }
  Json object = Json::object();
  std::string text;
  for (const agent::Key& key : agent::config_keys()) {
    const std::string value =
        valid_utf8(settings[key.name].value.empty() ? key.standard : settings[key.name].value);
    object[key.name] = value;
    if (!value.empty()) text += fmt::format("{} = {}\n", key.name, printable(value));
  }
  return views::print_result(json ? object.dump(2) + "\n" : text);
}

Result<> print_status(runtime::Drivers drivers, bool json) {
  HP_CHECK(agent::check_agent_runs());
  return views::print_agent_status(drivers, read_file(agent::status_path(), kMaxStatusBytes).value_or(""),
                                   json);
}

Result<> run(runtime::Drivers drivers, const AgentArguments& arguments) {
  const std::string action = to_lower(arguments.action);
  if (action == "status") return print_status(drivers, arguments.json);
  if (!action.empty() && action != "check")
    return fail_usage("'{}' is not an action; there are status and check, and --config takes a file",
                      arguments.action);
  HP_TRY(const agent::Settings settings, gather_settings(arguments));
  HP_TRY(const agent::Config config, agent::make_config(settings));
  return action.empty() ? agent::run_agent(config) : print_settings(settings, config, arguments.json);
}

}  // namespace

void add_agent_command(CommandLine& command_line, runtime::Drivers drivers) {
  auto arguments = std::make_shared<AgentArguments>();
  Command& command =
      command_line.add("agent", "Profile every .NET and PHP process of this machine, and upload");
  command.optional_argument("ACTION", arguments->action,
                            "status: what the running agent does; check: only check and print the settings");
  command.suggest("ACTION", "status check");
  command.option("--config", "FILE", arguments->config_file, "Lines of KEY = VALUE; a key is any flag below");
  for (const agent::Key& key : agent::config_keys()) {
    command.option(fmt::format("--{}", key.name), key.value_name, arguments->flags[key.name],
                   *key.standard == '\0' ? key.help : fmt::format("{} (default {})", key.help, key.standard));
  }
  command.flag("--json", arguments->json, "Print the status or the settings as JSON");
  command.example(
      "  hotprobe agent --server https://profiles.example.com --token-file /etc/hotprobe/token\n"
      "  hotprobe agent --config /etc/hotprobe/agent.conf --window 10s --period 1m\n"
      "  hotprobe agent status");
  command.run([drivers, arguments] { return run(drivers, *arguments); });
}

}  // namespace hotprobe::cli
