#pragma once

#include <optional>

#include "cli/terminal/page.h"

namespace hotprobe::cli {

// The terminal's alternate screen, with keys read as they are typed. There can be one at a time. The terminal
// is restored when it is destroyed, and also if the process is ended by a signal that can be caught.
class Screen {
 public:
  Screen();
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  // The plain characters typed since the last call. Does not wait.
  std::string take_keys() const;

  // Shows as many lines as fit.
  static Result<> draw(const Page& page, const Terminal& terminal);

 private:
  bool reads_keys_ = false;
};

}  // namespace hotprobe::cli
