#include "dotnet/names/aot_symbol.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "dotnet/names/method_name.h"

namespace hotprobe::dotnet::names {
namespace {

constexpr size_t kLongestSymbol = 4096;

std::string without_arguments(std::string_view symbol) {
  std::string out;
  size_t depth = 0;
  for (const char c : symbol) {
    if (c == '<') ++depth;
    if (depth == 0) out += c;
    if (c == '>' && depth > 0) --depth;
  }
  return out;
}

std::string dotted(std::string_view text) {
  std::string out(text);
  std::ranges::replace(out, '_', '.');
  return out;
}

// Removes the assembly's name from the front of `type`, and returns it.
std::string take_assembly(std::string_view& type, std::string_view program) {
  std::string own(program);
  std::ranges::replace_if(own, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  if (type.starts_with(own + "_")) {
    type.remove_prefix(own.size() + 1);
    return std::string(program);
  }
  // An assembly mostly begins with the same word as its namespaces: System_Console_System_ConsolePal.
  const bool is_private = type.starts_with("S_P_");
  const std::string first_word(type.substr(0, type.find('_')));
  const size_t end = is_private ? std::min({type.find("_System_"), type.find("_Internal_"),
                                            type.find("_Interop"), type.find("_Microsoft_")})
                                : type.find("_" + first_word + "_");
  if (end == npos) return std::string(program);
  const std::string assembly = dotted(type.substr(0, end));
  type.remove_prefix(end + 1);
  return is_private ? "System.Private" + assembly.substr(3) : assembly;
}

// A word that is a number is the arity of the word before it.
std::string runtime_type_name(std::string_view type) {
  std::string name;
  char separator = '.';
  for (const std::string_view word : split(type, '_')) {
    const bool is_arity = !name.empty() && parse_number<uint8_t>(word);
    if (!name.empty()) name += is_arity ? '`' : separator;
    name += word;
    if (is_arity) separator = '+';
  }
  return name;
}

std::string_view without_outer_underscores(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of('_'), text.size()));
  return text.substr(0, text.find_last_not_of('_') + 1);
}

std::string owner_name(std::string_view mangled) {
  const std::string_view word = without_outer_underscores(mangled);
  if (mangled.starts_with('_') && (word == "ctor" || word.starts_with("ctor_"))) return ".ctor";
  if (mangled.starts_with('_') && word == "cctor") return ".cctor";
  return std::string(word);
}

// "_Main_b__1_0" was "<Main>b__1_0", and "_Run_g__Local_2_0" was "<Run>g__Local|2_0".
std::string runtime_method_name(std::string_view member) {
  if (const size_t at = member.find("_b__"); at != npos)
    return "<" + owner_name(member.substr(0, at)) + ">" + std::string(member.substr(at + 1));
  if (const size_t at = member.find("_g__"); at != npos) {
    const std::string_view local = member.substr(at + 1);
    return "<" + owner_name(member.substr(0, at)) + ">" +
           std::string(local.substr(0, local.find_last_not_of("0123456789_") + 1));
  }
  return owner_name(member);
}

}  // namespace

std::optional<profile::Frame> aot_frame(std::string_view symbol, std::string_view program) {
  const std::string raw = valid_utf8(symbol.substr(0, kLongestSymbol));
  std::string_view body = raw;
  // A value type's method is reached through a thunk, which counts as the method.
  if (const size_t at = body.rfind("<unbox>"); at != npos) body.remove_prefix(at + 7);
  if (body.starts_with("unbox_")) body.remove_prefix(6);
  const std::string plain = without_arguments(body);
  const size_t type_end = plain.find("__");
  if (type_end == npos || plain.starts_with('_') || plain.contains("::")) return std::nullopt;

  std::string_view type = std::string_view(plain).substr(0, type_end);
  std::string_view member = std::string_view(plain).substr(type_end + 2);
  const std::string assembly = take_assembly(type, program);
  std::string type_name = runtime_type_name(type);
  if (member.starts_with("_c__")) {  // the class of a lambda
    type_name += "+<>c";
    const size_t end = member.find("___");
    if (end != npos) member.remove_prefix(end + 2);
  }
  // The state machine "<Serve>d__2", or "<<Main>b__0_0>d" for a lambda.
  if (const size_t at = member.rfind("_d__"); at != npos) {
    type_name += "+<" + runtime_method_name(member.substr(0, at)) + ">d";
    member.remove_prefix(at + 4);
    const size_t number_end = member.find("__");
    if (member.find_first_of("0123456789") == 0 && number_end != npos) member.remove_prefix(number_end + 2);
  }
  profile::Frame frame = method_frame(type_name, runtime_method_name(member), assembly);
  frame.raw_name = raw;
  return frame;
}

}  // namespace hotprobe::dotnet::names
