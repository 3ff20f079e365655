#include "agent/found.h"
#include "formats/otlp.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (const auto message = agent::decode_fields(input)) agent::found_from_message(*message);
  agent::container_name_from_mounts(input, "u");
  agent::unit_from_cgroups(input);
  formats::otlp_rejection(input);
  formats::otlp_error(input);
  return 0;
}
