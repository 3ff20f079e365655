#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "dotnet/counters/decoder.h"
#include "dotnet/nettrace/reader.h"
#include "support/counter_events.h"

// The input is tried as a list of sources, as a stream, and as the fields of a meter's event, one on each
// line.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  using namespace dotnet::counters;
  std::string_view input(reinterpret_cast<const char*>(data), size);
  if (auto sources = parse_sources(input)) std::ignore = Query{.sources = std::move(*sources)}.providers();

  Decoder decoder({.sources = {{"Shop"}, {"System.Runtime"}}, .session = "S"});
  std::ignore = dotnet::nettrace::Reader(decoder).push(input);
  testing::TextFields fields{{"sessionId", "S"}, {"meterName", "Shop"}};
  for (const char* name : {"instrumentName", "unit", "tags", "rate", "value", "quantiles", "errorMessage"})
    fields.emplace_back(name, take_until(input, '\n'));
  for (const char* event : {"CounterRateValuePublished", "HistogramValuePublished", "Error"})
    testing::send_text_event(decoder, kMetricsProvider, event, fields);
  for (const Reading& reading : decoder.take_readings()) {
    if (std::ranges::count(csv_line(reading), '\n') != 1) std::abort();
    std::ignore = format_value(reading.value);
  }
  std::ignore = decoder.explain_silence();
  return 0;
}
