// ClickHouse's RowBinary: little-endian numbers, and strings and arrays that follow their LEB128 length.
#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"

namespace hotprobe::server::clickhouse {

template <typename T>
concept Number = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

void append_value(std::string& out, std::string_view text);

template <Number T>
void append_value(std::string& out, T number) {
  append_raw(out, number);
}

template <typename T>
void append_value(std::string& out, const std::vector<T>& items) {
  append_uleb128(out, items.size());
  for (const T& item : items) append_value(out, item);
}

// The C++ types decide the widths, so they must be those of the columns.
template <typename... Columns>
void append_row(std::string& out, const Columns&... columns) {
  (append_value(out, columns), ...);
}

// The text points into the reader's bytes.
void read_value(ByteReader& reader, std::string_view& text);

template <Number T>
void read_value(ByteReader& reader, T& number) {
  number = reader.read<T>();
}

template <typename T>
void read_value(ByteReader& reader, std::vector<T>& items) {
  // Every item takes a byte at least, so a false length cannot make us allocate more than the input allows.
  for (uint64_t left = reader.uleb128(); left > 0 && reader.ok(); --left)
    read_value(reader, items.emplace_back());
}

// Calls `visit` with the columns of each whole row.
template <typename... Columns, typename Visit>
Result<> read_rows(std::string_view bytes, Visit&& visit) {
  static_assert(sizeof...(Columns) > 0);
  for (ByteReader reader(bytes); !reader.at_end();) {
    const size_t start = reader.offset();
    std::tuple<Columns...> row;
    std::apply([&](Columns&... columns) { (read_value(reader, columns), ...); }, row);
    if (!reader.ok()) return fail("ClickHouse's answer is cut short in the row at byte {}", start);
    std::apply(visit, row);
  }
  return {};
}

}  // namespace hotprobe::server::clickhouse
