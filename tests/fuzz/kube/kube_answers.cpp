#include <array>
#include <tuple>

#include "kube/frames.h"
#include "kube/selection.h"
#include "kube/totals.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::kube;
  const std::string input(reinterpret_cast<const char*>(data), size);
  auto decoder = frame_decoder();
  decoder.feed(input);
  while (decoder.next().value_or(std::nullopt)) continue;
  if (auto pods = parse_pods(input)) std::ignore = narrow_pods(std::move(*pods), {}, [](std::string_view) {});
  std::ignore = parse_selector(input);
  std::ignore = explain_kubectl(input);
  std::ignore = add_up(std::array{input, input}, "rows", "self_ns");
  return 0;
}
