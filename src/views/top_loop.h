// What `top` does with its samples, wherever they come from.
#pragma once

#include "base/run_length.h"
#include "profile/chunk_source.h"

namespace hotprobe::views {

struct TopOptions {
  profile::Event event = profile::Event::cpu;
  RunLength length;
  int64_t interval_ns = 0;
  bool json = false;
  bool on_screen = false;

  static Result<TopOptions> parse(const std::string& duration, const std::string& interval,
                                  std::optional<profile::Event> event, bool json);
};

// Stops the capture at its end.
Result<> run_top(profile::ChunkSource& capture, const TopOptions& options);

}  // namespace hotprobe::views
