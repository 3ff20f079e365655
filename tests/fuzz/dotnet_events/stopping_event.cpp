#include "dotnet/events/stopping_event.h"

#include <cstdlib>

#include "base/text.h"

using namespace hotprobe;
using namespace hotprobe::dotnet;

// The input is a filter, a line end, and the payload of an event with a text and a number.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view payload(reinterpret_cast<const char*>(data), size);
  const std::string filter(take_until(payload, '\n'));
  auto stop = events::StoppingEvent::parse({"Till", "Sold", filter});
  if (!stop) return 0;
  const nettrace::EventType type{
      .provider = "Till",
      .name = "Sold",
      .fields = {{"a", nettrace::FieldType::string}, {"b", nettrace::FieldType::int32}}};
  stop->on_event({.type = &type, .payload = payload});
  if (stop->has_come() && stop->take_mismatch()) std::abort();
  return 0;
}
