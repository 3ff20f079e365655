#include <tuple>

#include "analysis/summary.h"
#include "formats/perf_script.h"
#include "support/runtime_tables.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  std::ignore = formats::is_perf_script(text);
  const Result<profile::Recording> recording = formats::read_perf_script(text, testing::importers());
  if (!recording) return 0;
  analysis::Summary summary(testing::frame_rules());
  summary.add(*recording);
  std::ignore = summary.findings();
  return 0;
}
