#include <tuple>

#include "net/message_parser.h"
#include "net/proxy.h"

using namespace hotprobe::net;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (const auto url = parse_url(bytes); url && !parse_url(url->text())) __builtin_trap();
  if (const auto fields = parse_query(bytes); fields && parse_query(encode_query(*fields)).value() != *fields)
    __builtin_trap();

  std::ignore = is_exempt_from_proxy(bytes, {"10.1.2.3", 443});

  for (const auto kind : {MessageParser::Kind::request, MessageParser::Kind::response}) {
    const auto parser = MessageParser::create(kind);
    std::string input(bytes);
    std::string body;
    for (size_t before = SIZE_MAX; input.size() < before && !parser->is_done();) {
      before = input.size();
      if (!parser->feed(input, body)) break;
    }
    if (body.size() > size) __builtin_trap();
    std::ignore = Response{.headers = parser->head().headers}.retry_after_ns();
  }
  return 0;
}
