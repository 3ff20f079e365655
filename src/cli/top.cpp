#include <algorithm>

#include "cli/commands.h"
#include "cli/json_views.h"
#include "cli/live_target.h"
#include "cli/messages.h"
#include "cli/screen.h"
#include "cli/tables.h"
#include "cli/top_view.h"

namespace hotprobe::cli {
namespace {

using namespace analysis;

constexpr int64_t kShortestIntervalNs = 100 * kMillisecond;
constexpr int64_t kKeyPollNs = 50 * kMillisecond;

struct TopArguments {
  TargetArguments target;
  SamplingArguments sampling;
  std::string duration;
  std::string interval = "1s";
  bool json = false;
};

class Top {
 public:
  Top(capture::Capture& capture, profile::Event event, std::optional<int64_t> duration_ns,
      int64_t interval_ns)
      : capture_(capture), event_(event), interval_ns_(interval_ns) {
    if (duration_ns) end_ = Deadline::after(*duration_ns);
  }

  Result<> run_on_screen() {
    const Result<> shown = show_until_quit();
    whole_.add(capture_.stop());
    HP_CHECK(shown);
    Page page;
    add_quality(page, whole_);
    return page.print();
  }

  Result<> run_in_pipe(bool json) {
    for (bool last = false; !last;) {
      last = !collect(interval_ns_);
      const profile::Recording chunk = last ? capture_.stop() : capture_.cut();
      whole_.add(chunk);
      TopView view(event_, {.threads = ThreadTable::Keep::everything});
      view.add(chunk);
      Page page = view.render({});
      page.gap();
      if (last) add_quality(page, whole_);
      const Result<> printed = json ? print_result(top_json(view.summary(), event_)) : page.print();
      if (!printed && !last) whole_.add(capture_.stop());
      HP_CHECK(printed);
    }
    return {};
  }

  const profile::Recording& facts() const { return whole_.facts(); }

 private:
  // False when it is time to stop.
  bool collect(int64_t duration_ns) {
    if (end_) duration_ns = std::min(duration_ns, end_->remaining_ns());
    return capture_.run_until(Deadline::after(duration_ns), stop_requested) && !stop_requested() &&
           !(end_ && end_->passed());
  }

  Result<> show_until_quit() {
    const Screen screen;
    TopView view(event_);
    Terminal drawn_for;
    Deadline next_update = Deadline::after(interval_ns_);
    do {
      const std::string keys = screen.take_keys();
      if (keys.find_first_of("qQ") != std::string::npos) break;
      const bool changed = next_update.passed() || !keys.empty();
      // Also before a key, so that a pause or a reset takes effect exactly now.
      if (changed) {
        const profile::Recording chunk = capture_.cut();
        whole_.add(chunk);
        view.add(chunk);
        next_update = Deadline::after(interval_ns_);
      }
      for (const char key : keys) view.press(key);
      const Terminal terminal = Terminal::of_stdout();
      if (changed || terminal != drawn_for) HP_CHECK(Screen::draw(view.render(terminal), terminal));
      drawn_for = terminal;
    } while (collect(kKeyPollNs));
    return {};
  }

  capture::Capture& capture_;
  profile::Event event_;
  int64_t interval_ns_;
  std::optional<Deadline> end_;
  Summary whole_;  // for the quality line, which no reset may change
};

Result<> top(const TopArguments& arguments) {
  HP_CHECK(arguments.target.check());
  HP_TRY(const capture::Options options, arguments.sampling.options());
  HP_TRY(const int64_t interval_ns, parse_duration(arguments.interval));
  if (interval_ns < kShortestIntervalNs) return fail_usage("the interval must be at least 100ms");
  std::optional<int64_t> duration_ns;
  if (!arguments.duration.empty()) {
    HP_TRY(duration_ns, parse_duration(arguments.duration));
  }
  if (duration_ns == 0) return fail_usage("the duration must be more than 0");
  catch_stop_signals();
  HP_TRY(const LiveTarget target, arguments.target.resolve(arguments.json));
  HP_TRY(const auto capture, capture::Capture::start(target.subject, options));

  const bool on_screen = !arguments.json && Terminal::of_stdout().rows > 0;
  if (!on_screen) print_notice(fmt::format("Sampling {}; Ctrl-C stops.", describe(target.subject)));
  for (const std::string& note : capture->take_new_notes()) print_warning(note);
  Top session(*capture, arguments.sampling.first_event().value_or(profile::Event::cpu), duration_ns,
              interval_ns);
  HP_CHECK(on_screen ? session.run_on_screen() : session.run_in_pipe(arguments.json));
  return check_left_clean(target, session.facts());
}

}  // namespace

void add_top_command(CommandLine& command_line) {
  Command& command = command_line.add("top", "Watch the hot methods and threads of a running process");
  const auto arguments = std::make_shared<TopArguments>();
  arguments->target.add_to(command);
  command.option("-d,--duration", "TIME", arguments->duration, "Stop after this long");
  command.option("--interval", "TIME", arguments->interval, "Time between updates (default 1s)");
  arguments->sampling.add_events_to(command);
  arguments->sampling.add_to(command);
  command.flag("--json", arguments->json, "Print one line of JSON for each interval");
  command.example("  hotprobe top 4711\n  hotprobe top 4711 -d 1m --interval 10s > top.log");
  command.run([arguments] { return top(*arguments); });
}

}  // namespace hotprobe::cli
