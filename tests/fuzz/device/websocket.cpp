#include "device/websocket.h"

#include <cstdlib>
#include <tuple>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::device;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::ignore = accept_upgrade(input, "/");

  // Where the bytes are cut must make no difference.
  std::string whole;
  std::string pieces;
  std::string replies;
  const bool accepted = FrameDecoder().feed(input, whole, replies).has_value();
  FrameDecoder decoder;
  bool accepted_in_pieces = true;
  for (size_t at = 0; at < size && accepted_in_pieces; at += 3)
    accepted_in_pieces = decoder.feed(input.substr(at, 3), pieces, replies).has_value();
  if (accepted != accepted_in_pieces || whole != pieces) std::abort();
  return 0;
}
