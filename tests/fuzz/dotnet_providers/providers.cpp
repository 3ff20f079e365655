#include "dotnet/providers/providers.h"

#include <cstdlib>

#include "base/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  std::string_view input(reinterpret_cast<const char*>(data), size);
  dotnet::providers::ProviderFlags flags;
  flags.providers.emplace_back(take_until(input, '\0'));
  flags.clr_events = take_until(input, '\0');
  flags.clr_level = take_until(input, '\0');
  if (!input.empty()) flags.profiles.emplace_back(input);
  const auto choice = dotnet::providers::choose_providers(flags);
  if (choice ? choice->providers.empty() : choice.error().kind != hotprobe::ErrorKind::usage) std::abort();
  return 0;
}
