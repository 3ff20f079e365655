// The input is a list of edits to a web server's request and to FPM's scoreboard.
#include "php/server_image.h"
#include "php/server_request.h"

using namespace hotprobe::php;
using testing::Image;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view input(reinterpret_cast<const char*>(data), size);
  testing::ServerImage server;
  if (size % 2 == 0) {
    server.add_fastcgi_request(input.substr(0, 300), false);
  } else {
    server.add_apache_request(input.substr(0, 300));
  }
  server.add_pool("www", 1, 4, 0);
  constexpr size_t kEditSize = 9;
  for (; input.size() >= kEditSize; input.remove_prefix(kEditSize)) {
    server.damage(field<uint8_t>(input, 0), field(input, 1));
    if (read_endpoint(server.look(), server.layout, Image::kGlobals).path.contains('?')) __builtin_trap();
    keeps_connection(server.look(), Image::kGlobals);
    for (const FpmPool& pool : find_fpm_pools(server.look(), server.maps)) {
      if (!pool.requests.read(server.look())) __builtin_trap();
    }
    if (const auto slot = find_fpm_slot(server.look(), server.maps, 0);
        slot && !slot->requests.read(server.look()))
      __builtin_trap();
  }
  return 0;
}
