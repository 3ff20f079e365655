#include "dotnet/mono/callspec.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.h"
#include "dotnet/mono/provider.h"
#include "dotnet/names/syntax.h"

namespace hotprobe::dotnet::mono {
namespace {

constexpr size_t kLongestCallspec = 4096;
constexpr size_t kMaxSuggestedTerms = 8;
constexpr double kHotShare = 0.05;

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view(".:_-`").contains(c);
}

bool is_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_name_character);
}

Failure refuse(std::string_view term, std::string_view why) {
  return fail_usage("the callspec term '{}' {}", term, why);
}

Result<> check_characters(std::string_view term) {
  if (is_name(term)) return {};
  if (term.contains('*') || term.contains('?'))
    return refuse(term,
                  "has a wildcard, which MonoVM lacks; use N:Namespace, T:Namespace.Type or an assembly");
  if (term.contains('(')) return refuse(term, "has a signature; M:Type:Method selects every overload");
  if (term.contains('<'))
    return refuse(term,
                  "has angle brackets; write List`1 for List<T>, and the assembly for a generated type");
  if (term.contains('/') || term.contains('+'))
    return refuse(term, "names a nested type by its outer one; write T:Inner or M:Inner:Method");
  return refuse(term, "may hold only ASCII letters, digits and . : _ - `; commas separate terms");
}

Result<> check_method(std::string_view term) {
  const std::string_view name = term.substr(2);
  const size_t colon = name.rfind(':');
  if (colon == std::string_view::npos || colon + 1 == name.size())
    return refuse(term, "needs the form M:Type:Method, with a colon before the method");
  return {};
}

// Returns whether the term can select a method.
Result<bool> check_term(std::string_view term, std::vector<std::string>& warnings) {
  HP_CHECK(check_characters(term));
  if (term.starts_with('-')) return refuse(term, "is excluded twice");
  if (term == "disabled") return refuse(term, "turns tracing off");
  if (term == "none")
    return refuse(term, "would be taken for an assembly; a callspec starts from nothing anyway");
  if (term.starts_with("M:")) HP_CHECK(check_method(term));
  if (term == "T:" || term == "E:") return refuse(term, "needs a type, such as T:Shop.Cart");
  if (term.starts_with("E:")) {
    warnings.push_back(fmt::format("{} has no effect on which methods are traced", term));
    return false;
  }
  if (term.starts_with("N:")) {
    if (term.ends_with('.')) return refuse(term, "ends in a dot, and so matches no namespace");
    warnings.push_back(
        fmt::format("{} matches no namespace below it and no nested type, so no async method or lambda; an "
                    "assembly's name does",
                    term));
  } else if (term.starts_with("M:") || term.starts_with("T:")) {
    if (term[0] == 'T' && term.substr(2).contains(':')) return refuse(term, "names a method, which takes M:");
  } else if (term.contains(':')) {
    return refuse(term, "would be taken for an assembly; the prefixes are N:, T: and M:, in capitals");
  } else if (to_lower(term).ends_with(".dll")) {
    return refuse(term, "is a file; name the assembly without .dll");
  } else if (const std::string lower = to_lower(term);
             term != lower && (lower == "all" || lower == "program")) {
    warnings.push_back(fmt::format("{} is taken for an assembly; the keyword is {}", term, lower));
  } else if (term == "program") {
    warnings.emplace_back(
        "program may match nothing where the host sets no entry assembly; name the assembly");
  }
  return true;
}

bool is_framework(std::string_view assembly) {
  constexpr auto kVendors = std::to_array<std::string_view>(
      {"System", "Microsoft", "Mono", "Java", "Xamarin", "mscorlib", "netstandard", ""});
  return std::ranges::find(kVendors, take_until(assembly, '.')) != kVendors.end();
}

// Nested types look like namespaces in the name, so only the last part is safe to use. Empty if it is not one
// that a callspec can spell.
std::string method_term(const HotMethod& hot) {
  const std::string_view type = names::split_outside_brackets(hot.type, '.').back();
  return is_name(type) && is_name(hot.method) ? fmt::format("M:{}:{}", type, hot.method) : "";
}

}  // namespace

Result<Callspec> parse_callspec(std::string_view typed) {
  if (typed.size() > kLongestCallspec)
    return fail_usage("a callspec may have {} bytes at most", kLongestCallspec);
  Callspec callspec;
  bool selects = false;
  for (std::string_view term : split(typed, ',')) {
    term = trim(term);
    while (term.starts_with('+')) term.remove_prefix(1);
    if (term.empty()) continue;
    const bool excludes = term.starts_with('-');
    if (excludes) term.remove_prefix(1);
    if (term.empty()) return refuse("-", "excludes nothing");
    HP_TRY(const bool matches, check_term(term, callspec.warnings));
    if (matches && excludes && !selects)
      callspec.warnings.push_back(
          fmt::format("-{} comes before anything is selected, and has no effect", term));
    if (term == "all" && excludes) selects = false;
    selects |= matches && !excludes;
    callspec.text += fmt::format("{}{}{}", callspec.text.empty() ? "" : ",", excludes ? "-" : "", term);
  }
  if (!selects) {
    return fail_usage(
        "the callspec '{}' selects no method; terms apply from left to right, as in all,-N:System", typed);
  }
  return callspec;
}

std::string diagnostics_value(uint64_t keywords, std::string_view callspec) {
  std::string options;
  if ((keywords & keyword::kAllocations) != 0) options += ",alloc";
  // Calls need it too: only the clause events say which method caught an exception.
  if ((keywords & (keyword::kExceptions | keyword::kMethodTracing)) != 0) options += ",exception";
  std::string value = "--diagnostic-mono-profiler=" + (options.empty() ? "enable" : options.substr(1));
  if (!callspec.empty()) value += fmt::format(" --diagnostic-mono-profiler-callspec={}", callspec);
  return value;
}

// dotnet/runtime issue 110601.
std::string callspec_hazard(int runtime_major) {
  if (runtime_major == 0)
    return "a callspec crashes the MonoVM of .NET 8 and 9 as the app starts; use .NET 10";
  if (runtime_major != 8 && runtime_major != 9) return "";
  return fmt::format(
      "this app runs .NET {}, whose MonoVM crashes at its start if it has a callspec; use .NET 10",
      runtime_major);
}

std::string suggest_callspec(std::vector<HotMethod> methods) {
  std::erase_if(methods,
                [](const HotMethod& hot) { return hot.share < kHotShare || is_framework(hot.assembly); });
  std::ranges::sort(methods, [](const HotMethod& a, const HotMethod& b) {
    return std::tie(b.share, a.type, a.method) < std::tie(a.share, b.type, b.method);
  });
  std::vector<std::string> terms;
  const auto has = [&](const std::string& term) { return std::ranges::find(terms, term) != terms.end(); };
  // Lambdas only hand on, but an async method's body can be had only with its whole assembly.
  for (const HotMethod& hot : methods) {
    const bool needs_assembly = hot.method == "MoveNext" && method_term(hot).empty();
    if (needs_assembly && is_name(hot.assembly) && !has(hot.assembly)) terms.push_back(hot.assembly);
  }
  for (const HotMethod& hot : methods) {
    if (std::string term = method_term(hot); !term.empty() && !has(term) && !has(hot.assembly))
      terms.push_back(std::move(term));
  }
  if (terms.empty() && !methods.empty() && is_name(methods.front().assembly)) return methods.front().assembly;
  terms.resize(std::min(terms.size(), kMaxSuggestedTerms));
  std::string text;
  for (const std::string& term : terms) text += (text.empty() ? "" : ",") + term;
  return text;
}

}  // namespace hotprobe::dotnet::mono
