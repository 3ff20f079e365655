#include "cli/flags/sampling_flags.h"

#include "base/text.h"
#include "capture/settings.h"
#include "cli/flags/own_option.h"

namespace hotprobe::cli {
namespace {

// Leaves `value` as it is if the flag was not given.
template <typename T, typename Parse, typename... Limits>
Result<> read_flag(std::string_view flag, std::string_view text, T& value, Parse parse, Limits... limits) {
  if (text.empty()) return {};
  const Result<T> parsed = parse(text, limits...);
  if (!parsed) return fail_usage("{}: {}", flag, parsed.error().message);
  value = *parsed;
  return {};
}

}  // namespace

void add_route_option(Command& command, std::vector<std::string>& routes) {
  command.option("--route", "PATTERN", routes,
                 "For PHP: count the paths that fit as one endpoint, such as '/blog/{slug}'");
}

Result<> check_routes(std::span<const std::string> routes) {
  for (const std::string& route : routes) {
    if (!route.starts_with('/'))
      return fail_usage("--route takes a path such as '/blog/{{slug}}' or '/files/{{*rest}}', not '{}'",
                        route);
  }
  return {};
}

void SamplingFlags::add_events_to(Command& command) {
  command.option(
      "-e,--events,--event", "LIST", events_,
      "Any of cpu, wall, requests, memory, and for .NET alloc, lock, exception, gc, jit (default cpu,wall)");
  command.suggest("--events", "cpu wall requests memory alloc lock exception gc jit");
  command.flag("--messages", messages_, "Save the messages of exceptions, which can hold private data");
  command.flag("--force", force_, "Use EventPipe also where that could get the target killed or frozen");
}

void SamplingFlags::add_to(Command& command, profile::Rates usual) {
  command.option("--rate", "HZ", cpu_rate_,
                 fmt::format("Samples for each second of a thread's CPU time (default {:g})", usual.cpu_hz));
  command.option("--wall-rate", "HZ", wall_rate_,
                 fmt::format("Looks at all threads each second (default {:g})", usual.wall_hz));
  command.option("--engine", "NAME", engine_,
                 "probe, perf, or auto: the probe where it can be used (default)");
  command.suggest("--engine", "auto probe perf");
  command.option("--max-overhead", "PERCENT", max_overhead_,
                 "Take fewer samples and events above this share of the target's CPU limit (default 2)");
  command.option("--symbol-server", "URL", symbol_servers_,
                 "Fetch the symbols of native libraries from this symbol server or debuginfod");
  add_route_option(command, routes_);
  add_own_option(command, own_);
}

Result<reach::SampleRequest> SamplingFlags::request(profile::Rates usual) const {
  reach::SampleRequest request{.options = {.rates = usual}, .names_events = !events_.empty()};
  runtime::Options& options = request.options;
  HP_CHECK(read_flag("--rate", cpu_rate_, options.rates.cpu_hz, capture::parse_rate, 1, 10000));
  HP_CHECK(read_flag("--wall-rate", wall_rate_, options.rates.wall_hz, capture::parse_rate, 0.1, 1000));
  HP_CHECK(read_flag("--max-overhead", max_overhead_, options.max_overhead, capture::parse_overhead));
  HP_CHECK(read_flag("--engine", engine_, options.engine, capture::parse_engine));
  options.force = force_;
  options.own = own_;
  options.routes = routes_;
  HP_CHECK(check_routes(routes_));
  options.messages = messages_;
  options.symbol_servers = symbol_servers_;
  const auto needs_exceptions = fail_usage("--messages needs -e exception");
  if (events_.empty()) return messages_ ? Result<reach::SampleRequest>(needs_exceptions) : request;

  const double cpu_hz = options.rates.cpu_hz;
  std::string list;
  for (const std::string& part : events_) list += (list.empty() ? "" : ",") + part;
  HP_CHECK(capture::choose_events(list, options));
  if (messages_ && !options.events.exception) return needs_exceptions;
  // With wall time and no cpu, --rate can mean nothing else.
  if (options.rates.wall_hz > 0 && options.rates.cpu_hz == 0 && wall_rate_.empty() && !cpu_rate_.empty())
    options.rates.wall_hz = std::min(cpu_hz, 1000.0);
  return request;
}

std::optional<profile::Event> SamplingFlags::first_event() const {
  for (const std::string& list : events_) {
    for (const std::string_view name : split(list, ',')) {
      if (const auto event = profile::parse_event(name)) return event;
    }
  }
  return std::nullopt;
}

}  // namespace hotprobe::cli
