#include <tuple>

#include "analysis/summary.h"
#include "formats/speedscope_reader.h"
#include "support/runtime_tables.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const Result<profile::Recording> recording = formats::read_speedscope(text, testing::importers());
  if (!recording) return 0;
  analysis::Summary summary(testing::frame_rules());
  summary.add(*recording);
  std::ignore = summary.findings();
  return 0;
}
