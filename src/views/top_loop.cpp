#include "views/top_loop.h"

#include <algorithm>

#include "base/stop_signals.h"
#include "files/runtime_tables.h"
#include "views/json_views.h"
#include "views/screen.h"
#include "views/tables.h"
#include "views/top_view.h"

namespace hotprobe::views {
namespace {

using namespace analysis;

constexpr int64_t kShortestIntervalNs = 100 * kMillisecond;
constexpr int64_t kKeyPollNs = 50 * kMillisecond;

class Top {
 public:
  Top(profile::ChunkSource& capture, const TopOptions& options)
      : capture_(capture),
        event_(options.event),
        interval_ns_(options.interval_ns),
        end_(Deadline::after(options.length.duration_ns)) {}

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

 private:
  // False when it is time to stop.
  bool collect(int64_t duration_ns) {
    duration_ns = std::min(duration_ns, end_.remaining_ns());
    return capture_.run_until(Deadline::after(duration_ns), stop_requested) && !stop_requested() &&
           !end_.passed();
  }

  Result<> show_until_quit() {
    Screen screen;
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

  profile::ChunkSource& capture_;
  profile::Event event_;
  int64_t interval_ns_;
  Deadline end_;
  Summary whole_{files::frame_rules()};  // for the quality line, which no reset may change
};

}  // namespace

Result<TopOptions> TopOptions::parse(const std::string& duration, const std::string& interval,
                                     std::optional<profile::Event> event, bool json) {
  TopOptions options{.event = event.value_or(profile::Event::cpu),
                     .json = json,
                     .on_screen = !json && Terminal::of_stdout().rows > 0};
  HP_TRY(options.interval_ns, parse_duration(interval));
  if (options.interval_ns < kShortestIntervalNs) return fail_usage("the interval must be at least 100ms");
  HP_TRY(options.length, RunLength::parse(duration));
  return options;
}

Result<> run_top(profile::ChunkSource& capture, const TopOptions& options) {
  Top top(capture, options);
  return options.on_screen ? top.run_on_screen() : top.run_in_pipe(options.json);
}

}  // namespace hotprobe::views
