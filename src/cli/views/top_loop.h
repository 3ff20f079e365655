// What `top` does with its samples, wherever they come from.
#pragma once

#include "profile/chunk_source.h"

namespace hotprobe::cli {

struct TopOptions {
  profile::Event event = profile::Event::cpu;
  std::optional<int64_t> duration_ns;
  int64_t interval_ns = 0;
  bool json = false;
  bool on_screen = false;

  static Result<TopOptions> parse(const std::string& duration, const std::string& interval,
                                  std::optional<profile::Event> event, bool json);
};

// Stops the capture at its end, and returns the facts of the whole of it.
Result<profile::Recording> run_top(profile::ChunkSource& capture, const TopOptions& options);

}  // namespace hotprobe::cli
