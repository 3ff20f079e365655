// The input is a compiled template; and as three lines, a class, a function and a file.
#include "base/text.h"
#include "php/names/frame_namer.h"
#include "php/names/templates.h"

using namespace hotprobe::php::names;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view input(reinterpret_cast<const char*>(data), size);
  if (template_source(input, input).size() > size || template_function(input).size() > size) __builtin_trap();
  const std::string_view class_name = hotprobe::take_until(input, '\n');
  const std::string_view function = hotprobe::take_until(input, '\n');
  if (FrameNamer().frame_of({class_name, function, input}).function.empty()) __builtin_trap();
  return 0;
}
