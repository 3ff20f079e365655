#include "cli/flags/server_query.h"

#include <nlohmann/json.hpp>

#include "base/messages.h"
#include "base/text.h"
#include "profile/labels.h"

namespace hotprobe::cli {
namespace {

// As the server takes it.
Result<std::string> time_parameter(std::string text) {
  if (text.empty() || text == "now" || parse_number<uint64_t>(text)) return text;
  if (const auto seconds = parse_date(text)) return std::to_string(*seconds);
  if (!text.contains(':') && parse_duration(text.substr(text.starts_with('-') ? 1 : 0)))
    return text.starts_with('-') ? text : "-" + text;
  return fail_usage("'{}' is not a time; write 2h for two hours ago, now, 2026-03-01T14:00 or Unix seconds",
                    text);
}

}  // namespace

void ServerQuery::add_to(Command& command) {
  link_.add_to(command, "Read from this hotprobe server instead of a file", "Only profiles with this label");
  if (command.has_option("FILE")) command.make_optional("FILE");
}

Result<ServerQuery::Selection> ServerQuery::selection(const TimeRange& range) const {
  HP_TRY(profile::Labels labels, profile::parse_labels(link_.labels));
  return Selection{link_.service, std::move(labels), range.from, range.to};
}

Result<files::Input> ServerQuery::input(const std::string& argument, const TimeRange& range,
                                        Need need) const {
  HP_CHECK(link_.check());
  if (!is_set() && argument.empty())
    return fail_usage("FILE is required, or --server URL with --service NAME");
  if (!is_set()) return files::Input(argument);
  HP_TRY(Selection selected, selection(range));
  if (!argument.empty() && !selected.service.empty())
    return fail_usage("name either a FILE or --server and --service");
  if (selected.service.empty()) selected.service = argument;
  return fetch(selected, selected.service,
               {{"detail", need == Need::totals     ? "totals"
                           : need == Need::timeline ? "timeline"
                                                    : "auto"}});
}

Result<std::vector<ServerQuery::Replica>> ServerQuery::replicas(const std::string& argument,
                                                                const TimeRange& range) const {
  constexpr size_t kMaxReplicas = 20;
  // This says what is wrong with the flags, and whether there is anything.
  HP_TRY(files::Input all, input(argument, range, Need::totals));
  HP_TRY(Selection selected, selection(range));
  selected.service = all.name;
  HP_TRY(server::Client client, link_.connect());
  HP_TRY(const net::Fields parameters, parameters_of(selected));
  HP_TRY(const net::Response response, client.get("/api/v1/processes", parameters));
  const auto listed = nlohmann::json::parse(response.body, nullptr, false);
  if (!listed.contains("processes"))
    return fail("{} does not answer like a hotprobe server", client.url().text());

  std::vector<Replica> found;
  for (const nlohmann::json& process : listed["processes"]) {
    if (found.size() == kMaxReplicas) {
      print_warning(
          fmt::format("only the latest {} processes are examined; --label picks others", kMaxReplicas));
      break;
    }
    Selection one = selected;
    one.labels = process.value("labels", profile::Labels());
    Result<files::Input> fetched = fetch(one, all.name, {{"detail", "auto"}});
    if (!fetched && fetched.error().kind == ErrorKind::gone) continue;
    HP_TRY(files::Input own, std::move(fetched));
    Replica& replica = found.emplace_back(
        "", std::move(own), std::vector<std::string>{"--server", client.url().text(), "--service", all.name});
    for (const char* label : {"pod", "host", "pid"}) {
      if (!one.labels.contains(label)) continue;
      if (replica.name.empty() || !one.labels.contains("pod"))
        replica.name += (replica.name.empty() ? "" : ", pid ") + one.labels[label];
      replica.words.insert(replica.words.end(), {"--label", fmt::format("{}={}", label, one.labels[label])});
    }
    if (!range.from.empty()) replica.words.insert(replica.words.end(), {"--from", range.from});
    if (!range.to.empty()) replica.words.insert(replica.words.end(), {"--to", range.to});
  }
  if (found.empty()) return fail("the server has no profile of '{}' in that range", all.name);
  return found;
}

Result<net::Fields> ServerQuery::parameters_of(const Selection& selection) {
  HP_TRY(const std::string from, time_parameter(selection.from));
  HP_TRY(const std::string to, time_parameter(selection.to));
  net::Fields parameters{{"service", selection.service}, {"from", from}, {"to", to}};
  for (const auto& [key, value] : selection.labels)
    parameters.emplace_back("label", fmt::format("{}={}", key, value));
  return parameters;
}

Result<files::Input> ServerQuery::side(const std::string& argument, const TimeRange& range) const {
  HP_CHECK(link_.check());
  if (!is_set()) return files::Input(argument);
  HP_TRY(Selection selected, selection(range));
  for (std::string_view part : split(argument, ',')) {
    if (part.contains('=')) {
      const std::string name(take_until(part, '='));
      (name == "service" ? selected.service : selected.labels[name]) = part;
    } else if (const size_t dots = part.find(".."); dots != std::string_view::npos) {
      selected.from = part.substr(0, dots);
      selected.to = part.substr(dots + 2);
    } else if (link_.service.empty()) {
      selected.service = part;
    } else {
      return fail_usage(
          "with --server, a side is NAME=VALUE or FROM..TO, such as version=2 or 2h..1h; not '{}'", part);
    }
  }
  return fetch(selected, argument, {{"duration", "process"}});
}

Result<files::Input> ServerQuery::fetch(const Selection& selection, std::string name,
                                        net::Fields parameters) const {
  if (selection.service.empty()) return fail_usage("name the service with --service NAME");
  HP_TRY(const net::Fields selecting, parameters_of(selection));
  parameters.emplace_back("format", "hotprobe");
  parameters.insert(parameters.end(), selecting.begin(), selecting.end());

  HP_TRY(server::Client client, link_.connect());
  HP_TRY(net::Response response, client.get("/api/v1/profile", parameters));
  const auto profiles = net::find_header(response.headers, "Hotprobe-Profiles");
  if (!profiles) return fail("{} does not answer like a hotprobe server", client.url().text());
  if (profiles == "0") {
    return fail_with_fix(
        fmt::format("the server has no profile of '{}'{}", selection.service,
                    selection.labels.empty() && selection.from.empty() && selection.to.empty()
                        ? ""
                        : " with those labels in that range"),
        fmt::format("{}/ shows what it has", client.url().text()), ErrorKind::gone);
  }
  files::Input input(std::move(name));
  input.bytes = std::move(response.body);
  return input;
}

}  // namespace hotprobe::cli
