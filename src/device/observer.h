#pragma once

#include <functional>
#include <string>

namespace hotprobe::device {

// How the code of this folder talks to the user. Any thread may call these.
struct Observer {
  using Line = std::function<void(const std::string&)>;
  Line step = [](const std::string&) {};
  Line warning = [](const std::string&) {};
  Line detail = [](const std::string&) {};
  // True ends every wait for a device or an app.
  std::function<bool()> cancelled = [] { return false; };
};

}  // namespace hotprobe::device
