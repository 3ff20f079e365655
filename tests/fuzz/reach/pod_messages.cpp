#include <tuple>

#include "base/codec.h"
#include "reach/checkup.h"
#include "reach/counters.h"
#include "reach/dump.h"
#include "reach/heap.h"
#include "reach/inquiry.h"
#include "reach/sampling.h"
#include "reach/trace.h"

namespace {

template <typename... Messages>
void decode_as(std::string_view input) {
  ((std::ignore = hotprobe::codec::decode<Messages>(input)), ...);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  using namespace hotprobe::reach;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  decode_as<SampleRequest, DumpRequest, HeapRequest, InquiryRequest, TraceRequest, CountersRequest>(input);
  decode_as<CheckupRequest::Answer, CountersRequest::Answer, HeapRequest::Answer, runtime::DescribedDump,
            analysis::CallSummary>(input);
  return 0;
}
