#include "dotnet/names/method_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/text.h"
#include "dotnet/names/mono_spelling.h"
#include "dotnet/names/syntax.h"

namespace hotprobe::dotnet::names {
namespace {

constexpr size_t kLongestName = 4096;
constexpr int kDeepestNesting = 6;
constexpr std::string_view kSharedArgument = "__Canon";
constexpr std::string_view kDigits = "0123456789";

struct SourceName {
  std::string type;  // without its namespace
  std::string function;
};

SourceName source_name(const TypeName& type, std::string_view method, int depth);

std::string bounded(std::string_view text) {
  return valid_utf8(text.substr(0, kLongestName));
}

std::string joined(std::string_view left, std::string_view right) {
  return fmt::format("{}{}{}", left, left.empty() || right.empty() ? "" : ".", right);
}

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<std::string_view> keyword_for(std::string_view type) {
  static constexpr auto kKeywords =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"Boolean", "bool"},
                                                                    {"Byte", "byte"},
                                                                    {"SByte", "sbyte"},
                                                                    {"Char", "char"},
                                                                    {"Int16", "short"},
                                                                    {"UInt16", "ushort"},
                                                                    {"Int32", "int"},
                                                                    {"UInt32", "uint"},
                                                                    {"Int64", "long"},
                                                                    {"UInt64", "ulong"},
                                                                    {"IntPtr", "nint"},
                                                                    {"UIntPtr", "nuint"},
                                                                    {"Single", "float"},
                                                                    {"Double", "double"},
                                                                    {"Decimal", "decimal"},
                                                                    {"String", "string"},
                                                                    {"Object", "object"}});
  if (!remove_prefix(type, "System.")) return std::nullopt;
  for (const auto& [name, keyword] : kKeywords)
    if (name == type) return keyword;
  return std::nullopt;
}

std::string show_argument(std::string_view argument, std::string_view placeholder, int depth) {
  if (argument.ends_with("[]") && depth < kDeepestNesting)
    return show_argument(argument.substr(0, argument.size() - 2), placeholder, depth + 1) + "[]";
  // Code that all reference types share says nothing about which of them it runs for.
  if (argument.empty() || argument.ends_with(kSharedArgument) || depth >= kDeepestNesting)
    return std::string(placeholder);
  if (const auto keyword = keyword_for(argument)) return std::string(*keyword);
  const SourceName name = source_name(parse_type_name(argument), "", depth + 1);
  return joined(name.type, name.function);
}

std::string show_arguments(std::span<const std::string_view> arguments, int depth) {
  std::string out;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string placeholder = arguments.size() == 1 ? "T" : fmt::format("T{}", i + 1);
    out += (i == 0 ? "<" : ", ") + show_argument(arguments[i], placeholder, depth);
  }
  return arguments.empty() ? out : out + ">";
}

// An explicit implementation is named after its interface in full: "System.IEquatable<Shop.Id>.Equals".
std::string without_namespaces(std::string_view method) {
  const std::vector<std::string_view> path = split_outside_brackets(method, '.');
  if (path.size() < 2 || path.back().empty()) return std::string(method);
  std::string interface;
  size_t word_start = 0;
  for (const char c : path[path.size() - 2]) {
    if (c == '.') {
      interface.resize(word_start);
      continue;
    }
    interface += c;
    if (c == ',') interface += ' ';
    if (c == '<' || c == ',' || c == '(') word_start = interface.size();
  }
  return joined(interface, path.back());
}

// The last number in `suffix` counts a method's lambdas from 0.
std::string lambda_name(std::string_view suffix) {
  const auto ordinal = parse_number<uint16_t>(suffix.substr(suffix.find_last_not_of(kDigits) + 1));
  return ordinal ? fmt::format("lambda#{}", *ordinal + 1) : "lambda";
}

// What a method's name needs from the types around it.
struct Scope {
  std::string_view type;  // for constructors
  std::string arguments;  // of the method that the source declares
};

// The forms that start with '<' are those of Roslyn's GeneratedNames: <OWNER>, a kind letter and a suffix.
std::string show_method(std::string_view name, const Scope& scope, int depth) {
  if (name == ".ctor") return std::string(scope.type);
  if (name == ".cctor") return fmt::format("{} (static)", scope.type);
  if (remove_prefix(name, "_Lambda$__")) return lambda_name(name);
  if (name.ends_with('@') && name.size() > 1) name.remove_suffix(1);

  const size_t close = closing_angle(name);
  if (close == npos || depth >= kDeepestNesting) return without_namespaces(name) + scope.arguments;
  std::string_view suffix = name.substr(close + 1);
  if (suffix.starts_with("m__Finally")) return "finally";
  const std::string owner = show_method(name.substr(1, close - 1), scope, depth + 1);
  if (remove_prefix(suffix, "b__")) return joined(owner, lambda_name(suffix));
  if (remove_prefix(suffix, "g__")) return joined(owner, take_until(suffix, '|'));
  return owner.empty() ? std::string(name) : owner;
}

bool is_closure(std::string_view name) {
  return name == "<>c" || name.starts_with("<>c__") || name.starts_with("_Closure$__");
}

// The method whose body the compiler moved into this type, if it is such a type.
std::optional<std::string> moved_method(std::string_view name, std::string_view method) {
  if (remove_prefix(name, "VB$StateMachine_")) {
    take_until(name, '_');
    return std::string(name);
  }
  if (const size_t close = closing_angle(name); close != npos) {
    const std::string_view suffix = name.substr(close + 1);
    if (close == 1 || (suffix != "d" && !suffix.starts_with("d__"))) return std::nullopt;
    std::string owner(name.substr(1, close - 1));
    std::ranges::replace(owner, '-', '.');  // a type's name cannot hold dots
    return owner;
  }
  // F# names closures and state machines BINDING@LINE.
  const size_t at = name.find('@');
  if (at == npos || at == 0 || name.find_first_of(kDigits, at) != at + 1) return std::nullopt;
  return std::string(method == "MoveNext" || method == "GenerateNext" ? name.substr(0, at) : name);
}

bool runs_moved_body(std::string_view method) {
  return method == "MoveNext" || method == "Invoke" || method == "GenerateNext" || method.empty();
}

std::string_view show_type(std::string_view name) {
  if (name.starts_with("<>f__AnonymousType") || name.starts_with("VB$AnonymousType")) return "AnonymousType";
  if (name.starts_with('$') && name.size() > 1) return name.substr(1);  // an F# file's top level
  const size_t close = closing_angle(name);
  if (close == npos) return name;
  const std::string_view suffix = name.substr(close + 1);
  if (suffix == "$" && close > 1) return name.substr(1, close - 1);
  // File-local types are <FILE>F<checksum>__NAME; the compiler's helpers are <>z__NAME.
  const size_t separator = suffix.find("__");
  const bool named = suffix.starts_with('F') || suffix.starts_with("z__");
  return named && separator != npos && separator + 2 < suffix.size() ? suffix.substr(separator + 2) : name;
}

SourceName source_name(const TypeName& type, std::string_view method, int depth) {
  const Instantiation member = split_arguments(method);
  SourceName result;
  Scope scope;
  std::optional<std::string> moved;
  bool in_closure = false;
  std::vector<std::string_view> method_arguments;
  for (const TypePart& part : type.parts) {
    const bool nested = &part != &type.parts.front();
    auto body = nested ? moved_method(part.name, member.name) : std::nullopt;
    if (body || (nested && is_closure(part.name))) {
      in_closure = !body;
      moved = std::move(body);
      method_arguments.insert(method_arguments.end(), part.arguments.begin(), part.arguments.end());
      continue;
    }
    scope.type = show_type(part.name);
    if (nested) result.type += '.';
    result.type += std::string(scope.type) + show_arguments(part.arguments, depth);
  }
  method_arguments.insert(method_arguments.end(), member.arguments.begin(), member.arguments.end());
  scope.arguments = show_arguments(method_arguments, depth);

  if (moved) {
    result.function = show_method(*moved, scope, 0);
    if (!runs_moved_body(member.name))
      result.function = joined(result.function, show_method(member.name, Scope{"new", ""}, 0));
  } else {
    if (in_closure && member.name.starts_with('.')) scope.type = "closure";
    result.function = show_method(member.name, scope, 0);
  }
  return result;
}

// For spellings that the grammar does not foresee.
std::string without_runtime_marks(std::string text) {
  std::erase(text, '`');
  for (size_t at = 0; (at = text.find(kSharedArgument, at)) != npos;)
    text.replace(at, kSharedArgument.size(), "T");
  return text;
}

profile::Frame labelled_frame(profile::FrameKind kind, std::string_view label, std::string_view shown,
                              std::string_view raw) {
  shown = trim(shown);
  return {.function = shown.empty() ? std::string(label)
                                    : fmt::format("{} {}", label, without_runtime_marks(bounded(shown))),
          .kind = kind,
          .raw_name = bounded(raw)};
}

}  // namespace

profile::Frame method_frame(std::string_view type_name, std::string_view method_name,
                            std::string_view assembly) {
  const std::string type_text = bounded(type_name);
  const std::string method_text = bounded(method_name);
  const std::string respelled = from_mono_spelling(type_text);
  const TypeName type = parse_type_name(respelled);
  const SourceName name = source_name(type, method_text, 0);
  const std::string_view name_space = type.name_space.starts_with("<StartupCode$") ? "" : type.name_space;

  profile::Frame frame{.function = without_runtime_marks(name.function),
                       .class_name = without_runtime_marks(joined(name_space, name.type)),
                       .module = bounded(assembly),
                       .kind = profile::FrameKind::managed,
                       .raw_name = joined(type_text, method_text)};
  if (trim(frame.function).empty()) frame.function = "[unnamed method]";
  return frame;
}

profile::Frame dynamic_method_frame(std::string_view name) {
  if (std::string_view stub = name; remove_prefix(stub, "IL_STUB_"))
    return labelled_frame(profile::FrameKind::stub, "[stub]", stub, name);
  return labelled_frame(profile::FrameKind::dynamic, "[dynamic]", name, name);
}

profile::Frame stub_frame(std::string_view name) {
  return labelled_frame(profile::FrameKind::stub, "[stub]", name, name);
}

}  // namespace hotprobe::dotnet::names
