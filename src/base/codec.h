// Plain structs as bytes, for two processes of the same version of hotprobe. Nothing of it is ever stored.
#pragma once

#include <boost/pfr/core.hpp>
#include <optional>
#include <ranges>
#include <variant>

#include "base/bytes.h"
#include "base/result.h"

namespace hotprobe::codec {

// Specialise it, with encode() and decode(), for a type that has bytes of its own.
template <typename T>
struct Custom;

template <typename T>
concept HasCustom = requires { Custom<T>::encode; };
template <typename T>
concept Optional = requires(T value) { value.has_value(); };
template <typename T>
concept Variant = requires(T value) { value.valueless_by_exception(); };
template <typename T>
concept Pair = requires(T value) { value.second; };
template <typename T>
concept Raw = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <typename T>
void put(std::string& out, const T& value) {
  if constexpr (HasCustom<T>) {
    put(out, Custom<T>::encode(value));
  } else if constexpr (Raw<T>) {
    append_raw(out, value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    append_uleb128(out, value.size());
    out += value;
  } else if constexpr (Optional<T>) {
    put(out, value.has_value());
    if (value) put(out, *value);
  } else if constexpr (Variant<T>) {
    append_uleb128(out, value.index());
    std::visit([&](const auto& chosen) { put(out, chosen); }, value);
  } else if constexpr (Pair<T>) {
    put(out, value.first);
    put(out, value.second);
  } else if constexpr (std::ranges::range<T>) {
    append_uleb128(out, value.size());
    for (const auto& item : value) put(out, item);
  } else if constexpr (std::is_class_v<T> && !std::is_empty_v<T>) {
    boost::pfr::for_each_field(value, [&](const auto& field) { put(out, field); });
  }
}

template <typename T>
void get(ByteReader& in, T& value) {
  if constexpr (HasCustom<T>) {
    Result<T> decoded = Custom<T>::decode(in.bytes(in.uleb128()));
    if (!decoded) return in.invalidate();
    value = std::move(*decoded);
  } else if constexpr (std::is_same_v<T, bool>) {
    value = in.read<uint8_t>() != 0;
  } else if constexpr (Raw<T>) {
    value = in.read<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = in.bytes(in.uleb128());
  } else if constexpr (Optional<T>) {
    value.reset();
    if (in.read<uint8_t>() != 0) codec::get(in, value.emplace());
  } else if constexpr (Variant<T>) {
    [&]<size_t... kIndex>(uint64_t index, std::index_sequence<kIndex...>) {
      if (!((index == kIndex && (codec::get(in, value.template emplace<kIndex>()), true)) || ...))
        in.invalidate();
    }(in.uleb128(), std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (Pair<T>) {
    codec::get(in, value.first);
    codec::get(in, value.second);
  } else if constexpr (std::ranges::range<T>) {
    value.clear();
    for (uint64_t left = in.uleb128(); left > 0 && in.ok(); --left) {
      if constexpr (requires { typename T::mapped_type; }) {
        typename T::key_type key;
        codec::get(in, key);
        codec::get(in, value[key]);
      } else {
        typename T::value_type item{};
        codec::get(in, item);
        value.insert(value.end(), std::move(item));
      }
    }
  } else if constexpr (std::is_class_v<T> && !std::is_empty_v<T>) {
    boost::pfr::for_each_field(value, [&](auto& field) { codec::get(in, field); });
  }
}

template <typename T>
std::string encode(const T& value) {
  std::string bytes;
  put(bytes, value);
  return bytes;
}

template <typename T>
Result<T> decode(std::string_view bytes) {
  ByteReader in(bytes);
  T value{};
  codec::get(in, value);
  if (!in.ok() || !in.at_end())
    return fail("a message of another hotprobe is malformed; is it the same version?");
  return value;
}

}  // namespace hotprobe::codec
