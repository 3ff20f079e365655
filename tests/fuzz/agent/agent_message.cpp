#include "agent/spool.h"
#include "agent/worker.h"
#include "formats/otlp.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  agent::decode_upload(0, input);
  std::ignore = codec::decode<agent::Report>(input);
  std::ignore = codec::decode<agent::Found>(input);
  agent::container_name_from_mounts(input, "u");
  agent::unit_from_cgroups(input);
  formats::otlp_rejection(input);
  formats::otlp_error(input);
  return 0;
}
