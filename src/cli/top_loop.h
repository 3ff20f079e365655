// What `top` does with its samples, wherever they come from.
#pragma once

#include <functional>

#include "base/clock.h"
#include "profile/recording.h"

namespace hotprobe::cli {

// The part of capture::Capture that it uses.
struct TopFeed {
  std::function<bool(Deadline, const std::function<bool()>&)> run_until;
  std::function<profile::Recording()> cut;
  std::function<profile::Recording()> stop;

  template <typename Capture>
  static TopFeed of(Capture& capture) {
    return {std::bind_front(&Capture::run_until, &capture), std::bind_front(&Capture::cut, &capture),
            std::bind_front(&Capture::stop, &capture)};
  }
};

struct TopOptions {
  profile::Event event = profile::Event::cpu;
  std::optional<int64_t> duration_ns;
  int64_t interval_ns = 0;
  bool json = false;
  bool on_screen = false;

  static Result<TopOptions> parse(const std::string& duration, const std::string& interval,
                                  std::optional<profile::Event> event, bool json);
};

// Stops the feed at its end, and returns the facts of the whole capture.
Result<profile::Recording> run_top(const TopFeed& feed, const TopOptions& options);

}  // namespace hotprobe::cli
