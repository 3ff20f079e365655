#include "dotnet/import/frame_names.h"

#include "base/text.h"
#include "dotnet/names/method_name.h"
#include "formats/output.h"

namespace hotprobe::dotnet::import {

using profile::Frame;

namespace {

// Up to the parenthesis that the last one closes.
std::string_view without_parameters(std::string_view text) {
  size_t open = 0;
  for (size_t at = text.rfind(')'); at != npos; --at) {
    if (text[at] == ')') ++open;
    if (text[at] == '(' && --open == 0) return text.substr(0, at);
  }
  return text;
}

// The last dot outside brackets. The name of a constructor, and so its place, begins with another.
size_t end_of_type(std::string_view name) {
  int open = 0;
  for (size_t at = name.size(); at-- > 0;) {
    if (name[at] == ']' || name[at] == '>') ++open;
    if (name[at] == '[' || name[at] == '<') --open;
    if (name[at] == '.' && open == 0) return at > 0 && name[at - 1] == '.' ? at - 1 : at;
  }
  return npos;
}

Frame frame_of(std::string_view assembly, std::string_view type, std::string_view method) {
  if (type == "dynamicClass") return names::dynamic_method_frame(method);
  return names::method_frame(type, method, assembly);
}

}  // namespace

Frame trace_event_frame(std::string_view name) {
  const size_t mark = name.find('!');
  if (mark == npos) return {.function = std::string(name)};
  std::string_view module = name.substr(0, mark);
  const std::string_view symbol = name.substr(mark + 1);
  if (module.ends_with(".il")) module.remove_suffix(3);
  if (module == "?") module = {};
  if (symbol == "?") return {.function = std::string(formats::kUnknownName), .module = std::string(module)};
  const std::string_view method = without_parameters(symbol);
  const size_t dot = method.size() < symbol.size() ? end_of_type(method) : npos;
  if (dot == npos) return {.function = std::string(symbol), .module = std::string(module)};
  return frame_of(module, method.substr(0, dot), method.substr(dot + 1));
}

std::optional<Frame> perf_map_frame(std::string_view symbol) {
  const std::string_view name = without_parameters(symbol);
  const size_t colons = name.find("::");
  const size_t close = colons == npos ? npos : name.rfind("] ", colons);
  const size_t open = close == npos ? npos : name.rfind('[', close);
  if (open == npos) return std::nullopt;
  return frame_of(name.substr(open + 1, close - open - 1), name.substr(close + 2, colons - close - 2),
                  name.substr(colons + 2));
}

}  // namespace hotprobe::dotnet::import
