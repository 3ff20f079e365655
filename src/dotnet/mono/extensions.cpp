#include "dotnet/mono/extensions.h"

namespace hotprobe::dotnet::mono {

std::vector<std::unique_ptr<events::Extension>> make_extensions(bool known_mono) {
  std::vector<std::unique_ptr<events::Extension>> extensions;
  extensions.push_back(make_memory_events());
  extensions.push_back(make_thread_events());
  extensions.push_back(make_method_events(known_mono));
  return extensions;
}

}  // namespace hotprobe::dotnet::mono
