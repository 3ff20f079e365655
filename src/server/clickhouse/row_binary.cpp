#include "server/clickhouse/row_binary.h"

namespace hotprobe::server::clickhouse {

void append_value(std::string& out, std::string_view text) {
  append_uleb128(out, text.size());
  out += text;
}

void read_value(ByteReader& reader, std::string_view& text) {
  text = reader.bytes(reader.uleb128());
}

}  // namespace hotprobe::server::clickhouse
