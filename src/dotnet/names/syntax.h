// The grammar of the runtime's type names. Internal to this library.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotprobe::dotnet::names {

// Splits at separators that are neither escaped by a backslash nor inside <> or []. Never empty.
std::vector<std::string_view> split_outside_brackets(std::string_view text, char separator);

// For text that starts with '<': the position of the matching '>', or npos.
size_t closing_angle(std::string_view text);

// "Select[A,B]" is "Select" with the arguments "A" and "B". An array's brackets stay in the name.
struct Instantiation {
  std::string_view name;
  std::vector<std::string_view> arguments;
};
Instantiation split_arguments(std::string_view text);

// One level of nesting, with its own share of the generic arguments. A missing argument is empty.
struct TypePart {
  std::string name;
  std::vector<std::string_view> arguments;
};
struct TypeName {
  std::string_view name_space;
  std::vector<TypePart> parts;  // outermost first; never empty
};
TypeName parse_type_name(std::string_view text);

}  // namespace hotprobe::dotnet::names
