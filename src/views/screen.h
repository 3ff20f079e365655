#pragma once

#include <deque>
#include <optional>

#include "base/messages.h"
#include "views/page.h"

namespace hotprobe::views {

// The terminal's alternate screen, with keys read as they are typed. There can be one at a time. The terminal
// is restored when it is destroyed, and also if the process is ended by a signal that can be caught.
// Messages would vanish with the screen, so they are printed after it.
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
  std::deque<std::pair<MessageKind, std::string>> held_;
};

}  // namespace hotprobe::views
