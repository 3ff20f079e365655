#include "dotnet/names/mono_spelling.h"

#include <vector>

#include "dotnet/names/syntax.h"

namespace hotprobe::dotnet::names {
namespace {

// Closures and state machines are always nested. Other generated types may lie directly in a namespace.
bool starts_with_nested_type(std::string_view text) {
  const size_t close = closing_angle(text);
  if (close == std::string_view::npos) return false;
  return text.substr(close + 1).starts_with(close == 1 ? 'c' : 'd');
}

// Shared generic code has parameters such as T_REF.
size_t sharing_suffix_at(std::string_view text) {
  for (const std::string_view suffix : {"_REF", "_INST", "_GSHAREDVT"}) {
    if (text.starts_with(suffix) && text.find_first_of(",>[") == suffix.size()) return suffix.size();
  }
  return 0;
}

}  // namespace

std::string from_mono_spelling(std::string_view type_name) {
  if (!type_name.contains('<')) return std::string(type_name);
  std::string out;
  std::vector<bool> holds_arguments;  // for each open '<'; the others enclose the owner of a generated name
  for (size_t at = 0; at < type_name.size(); ++at) {
    const char c = type_name[at];
    const bool in_owner = !holds_arguments.empty() && !holds_arguments.back();
    if (c == '<') {
      holds_arguments.push_back(!in_owner && !out.empty() && !std::string_view(".+[, ").contains(out.back()));
      out += holds_arguments.back() ? '[' : '<';
    } else if (c == '>' && !holds_arguments.empty()) {
      out += in_owner ? '>' : ']';
      holds_arguments.pop_back();
    } else if (c == '.' && !in_owner && starts_with_nested_type(type_name.substr(at + 1))) {
      out += '+';
    } else if (const size_t suffix = holds_arguments.empty() ? 0 : sharing_suffix_at(type_name.substr(at))) {
      at += suffix - 1;
    } else {
      out += c;
    }
  }
  // Arguments come last. Anything else with angle brackets is a name that some compiler made up.
  const bool has_arguments = type_name.ends_with('>') && out.ends_with(']');
  const bool only_nested = out.size() == type_name.size() && out.find('[') == type_name.find('[');
  return has_arguments || only_nested ? out : std::string(type_name);
}

}  // namespace hotprobe::dotnet::names
