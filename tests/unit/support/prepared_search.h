// Searches any bytes, as a function's instructions, for the text of a prepared statement.
#pragma once

#include <cstring>
#include <vector>

#include "wire/php_prepared.h"

namespace hotprobe::testing {

struct AnyFrame {
  const wire::php::Instruction* ops;
  size_t count;
  size_t current;
  std::string_view name;

  static std::string_view text(size_t /*index*/, uint8_t /*kind*/, uint32_t at) {
    return at % 2 == 0 ? "prepare" : "select 1";
  }
  static bool holds(uint32_t at) { return at % 4 == 0; }
};

inline std::string_view search_prepared(std::string_view bytes) {
  std::vector<wire::php::Instruction> ops(bytes.size() / sizeof(wire::php::Instruction));
  if (ops.empty()) return "";
  std::memcpy(ops.data(), bytes.data(), ops.size() * sizeof ops[0]);
  const AnyFrame frame{ops.data(), ops.size(), ops.size() - 1};
  return wire::php::PreparedSearch(frame).find();
}

}  // namespace hotprobe::testing
