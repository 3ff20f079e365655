#include <tuple>

#include "server/access.h"
#include "server/parameters.h"
#include "server/upload.h"
#include "support/runtime_tables.h"

using namespace hotprobe;
using namespace hotprobe::server;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int64_t kNowS = 1'800'000'000;
  const std::string text(reinterpret_cast<const char*>(data), size);
  std::ignore = prepare({"shop", {}, text, kNowS, 0, testing::importers()}, 1 << 20);

  Parameters parameters(net::parse_query(text).value_or(net::Fields()), kNowS);
  if (const auto selector = parameters.selector(true)) std::ignore = parameters.base_selector(*selector);

  static const Access kClosed({{"7d1c0f6e3b5a49829c4e", {true, true}}}, true);
  for (const char* header : {"Authorization", "Cookie"}) {
    if (kClosed.rights_of({.headers = {{header, text}}}, kNowS).read) __builtin_trap();
  }
  std::ignore = Access({}, true).check({.headers = {{"Origin", text}}}, Need::read, kNowS);
  return 0;
}
