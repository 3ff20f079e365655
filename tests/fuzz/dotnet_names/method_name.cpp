#include "dotnet/names/method_name.h"

#include <cstdlib>

#include "base/text.h"
#include "dotnet/names/aot_symbol.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view method(reinterpret_cast<const char*>(data), size);
  const std::string_view type = hotprobe::take_until(method, '\n');
  const auto frame = hotprobe::dotnet::names::method_frame(type, method, "Assembly");
  const std::string name = frame.name();
  if (frame.function.empty() || name.contains('`') || hotprobe::valid_utf8(name) != name) std::abort();
  hotprobe::dotnet::names::aot_frame(type, method);
  return 0;
}
