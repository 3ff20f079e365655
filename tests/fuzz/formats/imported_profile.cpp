#include <tuple>

#include "analysis/diff.h"
#include "analysis/summary.h"
#include "formats/chrome_trace.h"
#include "formats/folded.h"
#include "formats/input.h"
#include "formats/pprof.h"
#include "formats/speedscope.h"
#include "profile/chunk_body.h"
#include "profile/validate.h"
#include "support/runtime_tables.h"

using namespace hotprobe;

namespace {

// Whatever a reader accepts must be safe for every analysis and writer.
Result<> use(const profile::Recording& recording) {
  analysis::Summary summary(testing::frame_rules());
  summary.add(recording);
  summary.findings();
  summary.stacks(summary.default_stack_event(), true);
  const analysis::Comparand side(testing::frame_rules(), recording);
  analysis::diff(side, side, summary.default_event(), analysis::Basis::share);
  const formats::Sink discard = [](std::string_view) { return Result<>(); };
  for (const auto write : {formats::write_folded, formats::write_pprof, formats::write_speedscope,
                           formats::write_chrome_trace}) {
    std::ignore = write(recording, std::nullopt, discard);
  }
  return {};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  std::ignore = formats::decode_profile(bytes, testing::importers(), use);
  if (const auto chunk = profile::decode_body(bytes); chunk && profile::Validator().check(*chunk))
    std::ignore = use(*chunk);
  return 0;
}
