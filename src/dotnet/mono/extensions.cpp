#include "dotnet/mono/extensions.h"

namespace hotprobe::dotnet::mono {

std::vector<std::unique_ptr<events::Extension>> make_extensions(uint64_t asked) {
  std::vector<std::unique_ptr<events::Extension>> extensions;
  extensions.push_back(make_memory_events());
  extensions.push_back(make_thread_events());
  extensions.push_back(make_method_events(asked));
  return extensions;
}

}  // namespace hotprobe::dotnet::mono
