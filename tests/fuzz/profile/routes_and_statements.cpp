#include "base/text.h"
#include "profile/routes.h"
#include "profile/statement.h"

// The input is tried as a statement, and as a path with a route on each further line.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  std::string_view input(reinterpret_cast<const char*>(data), size);
  if (profile::without_literals(input).contains('\'') && input.find_first_of("\"`") == npos) std::abort();
  const std::string_view path = take_until(input, '\n');
  profile::Routes routes;
  while (!input.empty()) routes.add(std::string(take_until(input, '\n')));
  routes.route_for(path);
  return 0;
}
