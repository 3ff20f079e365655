#include "php/names/templates.h"

#include "base/text.h"

namespace hotprobe::php::names {
namespace {

constexpr size_t kShortestHash = 10;  // Latte's
constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::string_view kTwigClass = "__TwigTemplate_";

std::string_view between(std::string_view text, size_t at, std::string_view open, std::string_view close) {
  if (at == npos) return {};
  text.remove_prefix(at + open.size());
  const size_t end = text.find(close);
  return end == npos ? "" : text.substr(0, end);
}

std::string_view first_between(std::string_view text, std::string_view open, std::string_view close) {
  return between(text, text.find(open), open, close);
}

std::string unescaped(std::string_view literal) {
  std::string text;
  for (size_t at = 0; at < literal.size(); ++at) {
    if (literal[at] == '\\' && at + 1 < literal.size()) ++at;
    text += literal[at];
  }
  return text;
}

// The last method ends in `new Source("code", "name", "path");`. The code can be long.
std::string twig_source(std::string_view tail) {
  constexpr std::string_view kSeparator = "\", \"";
  size_t end = tail.rfind("\");\n    }\n");
  for (int arguments = 0; arguments < 2 && end != npos; ++arguments) {
    tail = tail.substr(0, end);
    end = tail.rfind(kSeparator);
    if (end != npos && end + kSeparator.size() < tail.size())
      return unescaped(tail.substr(end + kSeparator.size()));
  }
  return "";
}

bool is_prefix_and_hash(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) && name.size() >= prefix.size() + kShortestHash &&
         name.find_first_not_of("0123456789abcdef_", prefix.size()) == npos;
}

}  // namespace

bool may_be_compiled_template(std::string_view path) {
  size_t run = 0;
  for (const char letter : base_name(path)) {
    run = kHexDigits.contains(letter) ? run + 1 : 0;
    if (run == kShortestHash) return path.ends_with(".php");
  }
  return false;
}

std::string template_source(std::string_view head, std::string_view tail) {
  if (constexpr std::string_view kBlade = "/**PATH "; trim(tail).ends_with(" ENDPATH**/ ?>"))
    return std::string(between(tail, tail.rfind(kBlade), kBlade, " ENDPATH**/"));
  if (head.contains(kTwigClass)) return twig_source(tail);
  if (head.contains("/* Smarty version ")) {
    const std::string_view source = first_between(head, "from '", "' */");
    return std::string(source.starts_with("file:") ? source.substr(source.find(':') + 1) : source);
  }
  if (head.contains("Latte\\Runtime")) {
    const std::string_view source = first_between(head, "/** source: ", " */");
    return std::string(source.empty() ? first_between(head, "// source: ", "\n") : source);
  }
  return "";
}

bool is_template_class(std::string_view name) {
  return is_prefix_and_hash(name, kTwigClass) || is_prefix_and_hash(name, "Block_") ||
         is_prefix_and_hash(name, "Template");
}

std::string_view template_function(std::string_view name) {
  if (is_prefix_and_hash(name, "content_")) return "";
  constexpr std::string_view kSmartyFunction = "smarty_template_function_";
  if (!name.starts_with(kSmartyFunction)) return name;
  // The hash has two parts.
  name.remove_prefix(kSmartyFunction.size());
  for (int parts = 0; parts < 2; ++parts) name = name.substr(0, name.rfind('_'));
  return name;
}

}  // namespace hotprobe::php::names
