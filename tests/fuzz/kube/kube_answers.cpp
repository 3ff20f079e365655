#include <tuple>

#include "base/codec.h"
#include "kube/frames.h"
#include "kube/selection.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::kube;
  const std::string input(reinterpret_cast<const char*>(data), size);
  hotprobe::framing::Decoder decoder("hqkscnwax", 1 << 20);
  decoder.feed(input);
  while (decoder.next().value_or(std::nullopt)) continue;
  if (auto pods = parse_pods(input)) std::ignore = narrow_pods(std::move(*pods), {}, [](std::string_view) {});
  std::ignore = parse_selector(input);
  std::ignore = explain_kubectl(input);
  std::ignore = hotprobe::codec::decode<Request>(input);
  std::ignore = hotprobe::codec::decode<std::optional<hotprobe::Error>>(input);
  return 0;
}
