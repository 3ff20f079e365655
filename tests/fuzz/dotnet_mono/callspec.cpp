#include "dotnet/mono/callspec.h"

#include <cstdlib>

using namespace hotprobe::dotnet::mono;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  if (const auto callspec = parse_callspec(text)) {
    const auto again = parse_callspec(callspec->text);
    if (!again || again->text != callspec->text || callspec->text.contains(' ')) std::abort();
  }
  const std::string suggested =
      suggest_callspec({{text, text.substr(size / 2), text.substr(0, size / 4), 1}});
  if (suggested.find_first_of("' ") != std::string::npos) std::abort();
  return 0;
}
