#include "cli/targets/live_target.h"

#include "base/secrets.h"
#include "base/short_command.h"
#include "base/text.h"
#include "capture/find.h"
#include "capture/settings.h"
#include "cli/usage/own_option.h"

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

void TargetArguments::add_to(Command& command) {
  command.optional_argument("TARGET", words_.name,
                            "A PID, name/NAME, container/ID; or end the line with -- COMMAND");
  command.trailing_command(words_.command);
  words_.add_spellings_to(command);
}

Result<LiveTarget> TargetArguments::resolve(runtime::Drivers drivers, bool json) const {
  HP_CHECK(check());
  if (is_device_target(words_.name))
    return fail_usage("this command cannot reach a device; record, trace, heap, counters and collect can");
  if (!is_command()) {
    HP_TRY(runtime::Subject subject, capture::find_subject(drivers, words_.target_name()));
    HP_CHECK(subject.instance->check_not_suspended(subject));
    return LiveTarget{std::nullopt, std::move(subject)};
  }
  HP_TRY(capture::Launch launch, capture::Launch::start(drivers, words_.command, json));
  HP_TRY(runtime::Subject subject, launch.await_subject(stop_requested));
  HP_CHECK(subject.instance->check_not_suspended(subject));
  return LiveTarget{std::move(launch), std::move(subject)};
}

void SamplingArguments::add_events_to(Command& command) {
  command.option("-e,--events,--event", "LIST", events_,
                 "Any of cpu, wall, and for .NET alloc, lock, exception, gc, jit (default cpu,wall)");
  command.suggest("--events", "cpu wall alloc lock exception gc jit");
  command.flag("--force", force_, "Use EventPipe also where that could get the target killed or frozen");
}

void SamplingArguments::add_to(Command& command) {
  command.option("--rate", "HZ", cpu_rate_, "Samples for each second of a thread's CPU time (default 99)");
  command.option("--wall-rate", "HZ", wall_rate_, "Looks at all threads each second (default 10)");
  command.option("--engine", "NAME", engine_,
                 "probe, perf, or auto: the probe where it can be used (default)");
  command.suggest("--engine", "auto probe perf");
  command.option("--max-overhead", "PERCENT", max_overhead_,
                 "Take fewer samples and events above this share of the target's CPU limit (default 2)");
  add_own_option(command, own_);
}

Result<runtime::Options> SamplingArguments::options() const {
  runtime::Options options;
  HP_CHECK(read_flag("--rate", cpu_rate_, options.rates.cpu_hz, capture::parse_rate, 1, 10000));
  HP_CHECK(read_flag("--wall-rate", wall_rate_, options.rates.wall_hz, capture::parse_rate, 0.1, 1000));
  HP_CHECK(read_flag("--max-overhead", max_overhead_, options.max_overhead, capture::parse_overhead));
  HP_CHECK(read_flag("--engine", engine_, options.engine, capture::parse_engine));
  options.force = force_;
  options.own = own_;
  if (events_.empty()) return options;

  const double cpu_hz = options.rates.cpu_hz;
  std::string list;
  for (const std::string& part : events_) list += (list.empty() ? "" : ",") + part;
  HP_CHECK(capture::choose_events(list, options));
  // With wall time and no cpu, --rate can mean nothing else.
  if (options.rates.wall_hz > 0 && options.rates.cpu_hz == 0 && wall_rate_.empty() && !cpu_rate_.empty())
    options.rates.wall_hz = std::min(cpu_hz, 1000.0);
  return options;
}

std::optional<profile::Event> SamplingArguments::first_event() const {
  for (const std::string& list : events_) {
    for (const std::string_view name : split(list, ',')) {
      if (const auto event = profile::parse_event(name)) return event;
    }
  }
  return std::nullopt;
}

Result<> check_left_clean(const LiveTarget& target, const profile::Recording& facts) {
  if (facts.cleanup == profile::Cleanup::unconfirmed) {
    return fail("could not confirm that process {} is as it was: {}", target.subject.process.pid(),
                facts.why_unconfirmed());
  }
  return {};
}

std::string describe(const runtime::Subject& subject) {
  std::vector<std::string> words;
  for (const std::string& word : subject.process.arguments()) {
    if (word.empty()) continue;  // FPM pads its title with them
    words.emplace_back(word.starts_with('/') && !word.contains('=') && word.rfind('/') > 0 ? base_name(word)
                                                                                           : word);
  }
  const std::string command = mask_command(words);
  std::string text =
      fmt::format("pid {} ({}), {}", subject.process.pid(), short_command(command), subject.facts().name);
  if (!subject.container.id.empty()) text += ", container " + printable(subject.container.short_name());
  return text;
}

}  // namespace hotprobe::cli
