// An event's payload as values, by the fields that its metadata describes.
#pragma once

#include <optional>
#include <variant>

#include "dotnet/nettrace/trace.h"

namespace hotprobe::dotnet::nettrace {

struct Value {
  enum class Shape : uint8_t { scalar, structure, array };

  std::string name;  // empty for an array's item
  Shape shape = Shape::scalar;
  // Dates, GUIDs, addresses and arrays of characters are text.
  std::variant<bool, int64_t, uint64_t, double, std::string> scalar;
  std::vector<Value> members;  // or items

  // The nearest member of this name, at any depth of structures; null if there is none.
  const Value* find(std::string_view member) const;
  // Of such a member: empty if it is missing or no text.
  std::string_view text(std::string_view member) const;
  // Of such a member: none if it is missing or no number.
  std::optional<double> number(std::string_view member) const;
  std::optional<uint64_t> integer(std::string_view member) const;
};

// A structure. None if the payload is shorter than its fields or has a type that is unknown; it may be
// longer.
std::optional<Value> decode_payload(std::span<const Field> fields, std::string_view payload);

inline std::optional<Value> decode_payload(const Event& event) {
  return decode_payload(event.type->fields, event.payload);
}

}  // namespace hotprobe::dotnet::nettrace
