#pragma once

#include <string_view>

namespace hotprobe::server {

// A file of the web page. Anyone may read it: it holds no data.
struct Asset {
  std::string_view path;  // "/" or "/app.js"
  std::string_view content_type;
  std::string_view body;
};

}  // namespace hotprobe::server
