#include "dotnet/names/syntax.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::dotnet::names {
namespace {

constexpr size_t kMaxArguments = 32;

std::string unescape(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) ++i;
    out += text[i];
  }
  return out;
}

// "[System.Int32, System.Private.CoreLib]" is an argument with its assembly.
std::string_view without_assembly(std::string_view argument) {
  if (!argument.starts_with('[') || !argument.ends_with(']')) return argument;
  return split_outside_brackets(argument.substr(1, argument.size() - 2), ',').front();
}

}  // namespace

std::vector<std::string_view> split_outside_brackets(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  size_t depth = 0;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') {
      ++i;
    } else if (c == separator && depth == 0) {
      parts.push_back(text.substr(start, i - start));
      start = i + 1;
    } else if (c == '<' || c == '[') {
      ++depth;
    } else if ((c == '>' || c == ']') && depth > 0) {
      --depth;
    }
  }
  parts.push_back(text.substr(start));
  return parts;
}

size_t closing_angle(std::string_view text) {
  if (!text.starts_with('<')) return npos;
  size_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '<') ++depth;
    if (text[i] == '>' && --depth == 0) return i;
  }
  return npos;
}

Instantiation split_arguments(std::string_view text) {
  const std::string_view name = split_outside_brackets(text, '[').front();
  std::string_view list = text.substr(name.size());
  if (name.empty() || list.size() < 3 || list[1] == ']' || list[1] == ',') return {text, {}};
  list.remove_prefix(1);
  if (list.ends_with(']')) list.remove_suffix(1);
  Instantiation result{name, split_outside_brackets(list, ',')};
  result.arguments.resize(std::min(result.arguments.size(), kMaxArguments));
  for (std::string_view& argument : result.arguments) argument = without_assembly(trim(argument));
  return result;
}

TypeName parse_type_name(std::string_view text) {
  const Instantiation whole = split_arguments(text);
  std::vector<std::string_view> levels = split_outside_brackets(whole.name, '+');

  TypeName type;
  const std::string_view outermost = split_outside_brackets(levels.front(), '.').back();
  if (outermost.size() < levels.front().size())
    type.name_space = levels.front().substr(0, levels.front().size() - outermost.size() - 1);
  levels.front() = outermost;

  size_t used = 0;
  const auto take_arguments = [&](TypePart& part, size_t count) {
    for (; count > 0 && used < kMaxArguments; --count, ++used)
      part.arguments.push_back(used < whole.arguments.size() ? whole.arguments[used] : "");
  };
  for (std::string_view level : levels) {
    size_t arity = 0;
    if (const size_t tick = level.rfind('`'); tick != npos) {
      arity = parse_number<size_t>(level.substr(tick + 1)).value_or(0);
      if (arity > 0) level = level.substr(0, tick);
    }
    take_arguments(type.parts.emplace_back(TypePart{unescape(level), {}}), arity);
  }
  // The arity suffix is only a convention, and not every compiler follows it.
  if (used < whole.arguments.size()) take_arguments(type.parts.back(), whole.arguments.size() - used);
  return type;
}

}  // namespace hotprobe::dotnet::names
