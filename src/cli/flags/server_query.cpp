#include "cli/flags/server_query.h"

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
  HP_TRY(const std::string from, time_parameter(selection.from));
  HP_TRY(const std::string to, time_parameter(selection.to));
  parameters.insert(parameters.end(),
                    {{"format", "hotprobe"}, {"service", selection.service}, {"from", from}, {"to", to}});
  for (const auto& [key, value] : selection.labels)
    parameters.emplace_back("label", fmt::format("{}={}", key, value));

  HP_TRY(server::Client client, link_.connect());
  HP_TRY(net::Response response, client.get("/api/v1/profile", parameters));
  const auto profiles = net::find_header(response.headers, "Hotprobe-Profiles");
  if (!profiles) return fail("{} does not answer like a hotprobe server", client.url().text());
  if (profiles == "0") {
    return fail_with_fix(
        fmt::format(
            "the server has no profile of '{}'{}", selection.service,
            selection.labels.empty() && from.empty() && to.empty() ? "" : " with those labels in that range"),
        fmt::format("{}/ shows what it has", client.url().text()));
  }
  files::Input input(std::move(name));
  input.bytes = std::move(response.body);
  return input;
}

}  // namespace hotprobe::cli
