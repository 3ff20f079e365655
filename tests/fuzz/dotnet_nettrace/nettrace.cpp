#include <cstdlib>

#include "dotnet/nettrace/reader.h"

using namespace hotprobe::dotnet::nettrace;

namespace {

struct Checksum : Handler {
  void on_start(const TraceInfo& trace) override { info = trace; }
  void on_event(const Event& event) override {
    sum += static_cast<uint64_t>(info.ns_since_start(event.ticks)) + event.type->fields.size();
    for (const uint64_t address : event.stack) sum += address;
    for (const char byte : event.payload) sum += static_cast<uint8_t>(byte);
  }
  TraceInfo info;
  uint64_t sum = 0;
};

uint64_t read_in_pieces(std::string_view bytes, size_t piece_size) {
  Checksum checksum;
  Reader reader(checksum);
  for (size_t at = 0; at < bytes.size() && reader.push(bytes.substr(at, piece_size));) at += piece_size;
  return checksum.sum + reader.lost_events();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (read_in_pieces(bytes, size) != read_in_pieces(bytes, 7)) std::abort();
  return 0;
}
