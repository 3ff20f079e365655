// The input is a list of edits to the memory of a PHP process that has a sound stack.
#include "base/clock.h"
#include "php/arguments.h"
#include "php/cms_routes.h"
#include "php/heap_usage.h"
#include "php/image.h"
#include "php/long_lived.h"
#include "php/query_finder.h"
#include "php/route_finder.h"
#include "php/saturation.h"
#include "profile/endpoint_path.h"

using namespace hotprobe::php;
using testing::Image;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view input(reinterpret_cast<const char*>(data), size);
  if (const auto known = layout_of(parse_build(input)); known && *known == nullptr) __builtin_trap();
  hotprobe::profile::host_and_path(input);
  template_of_pattern(input);
  endpoint_from("GET", input);
  count_unaccepted(input, std::vector<uint64_t>{1});
  rebuild_route(input, {{{"id", std::string(input.substr(size / 2, 2))}}});
  const Layout& layout = known_layouts()[size % known_layouts().size()];
  Image image(layout);
  for (const char* name : {"", "outer", "inner"}) image.push(image.function(name, "/a.php"));
  image.push(image.function("sleep"));
  image.put(Image::kGlobals.sapi + layout.sapi_method, image.text("GET") + kStringText);

  StackReader reader(layout, FunctionCache(layout, {}, false, names::FrameNamer(), Image::kStack), true);
  Interpreter interpreter{Image::kGlobals};
  constexpr size_t kEditSize = 11;
  for (int64_t now_ns = 0; input.size() >= kEditSize;
       input.remove_prefix(kEditSize), now_ns += hotprobe::kSecond) {
    const auto how = field<uint8_t>(input, 0);
    const auto inside = [&](int bit, size_t at) {
      return (how >> bit & 1) != 0 ? Image::kStack + uint64_t{8} * field<uint8_t>(input, at)
                                   : Image::kBase + uint64_t{8} * (field<uint16_t>(input, at) % 1536);
    };
    image.put(inside(0, 1), (how & 4) != 0 ? inside(1, 3) : field(input, 3));
    Snapshot snapshot;
    snapshot.begin(image);
    const Stack& stack = reader.read(image, interpreter, now_ns);
    const std::vector<Call>& calls = stack.calls;
    read_work(stack, snapshot, layout, Image::kGlobals, true);
    hotprobe::KnownSecrets secrets;
    find_secrets(snapshot, layout, calls, secrets);
    for (const Call& call : calls) {
      read_arguments(snapshot, layout, call, secrets);
      call.function->frame_at(call.line, false);
      Value::this_of(snapshot, layout, call)["uri"].text();
      Value::argument_of(snapshot, layout, call, 0).entries();
    }
    read_heap_usage(snapshot, layout, Image::kGlobals);
    read_script(snapshot, layout, Image::kGlobals);
    read_request_start_ns(snapshot, layout, Image::kGlobals);
  }
  return 0;
}
