#include <cstdlib>

#include "server/clickhouse/address.h"
#include "server/clickhouse/dictionary.h"
#include "server/clickhouse/node.h"
#include "server/clickhouse/row_binary.h"

using namespace hotprobe;
using namespace hotprobe::server::clickhouse;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);

  std::string written;
  std::ignore = read_rows<uint8_t, std::string_view, std::vector<std::vector<uint16_t>>, int64_t>(
      bytes, [&](const auto&... columns) { append_row(written, columns...); });
  if (written.size() > size) std::abort();

  Dictionary dictionary;
  std::ignore = dictionary.read_stacks(bytes);
  std::ignore = dictionary.read_texts(bytes);
  profile::Recording recording;
  StackCopier copier(dictionary, recording);
  for (const auto& [id, segment] : dictionary.stacks) {
    if (copier.copy(id) >= recording.stacks.size()) std::abort();
  }

  if (error_of_answer(500, bytes).message.contains('\x1b')) std::abort();
  const auto address = parse_address("clickhouse://" + std::string(bytes));
  if (address && (address->database + address->cluster).find_first_of("`'\\") != std::string::npos)
    std::abort();
  return 0;
}
