#include "agent/config.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::agent;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (const auto settings = parse_settings(input, "agent.conf")) std::ignore = make_config(*settings);
  for (const Key& key : config_keys()) {
    Config config;
    std::ignore = key.set(config, input);
  }
  if (const auto selector = Selector::parse(input)) selector->matches({{"app", "shop"}});
  if (size <= 512) matches_pattern(input.substr(0, size / 2), input.substr(size / 2));
  return 0;
}
