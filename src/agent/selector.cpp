#include "agent/selector.h"

#include <algorithm>

#include "base/text.h"

namespace hotprobe::agent {
namespace {

constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./";

bool is_plain(std::string_view text) {
  return text.find_first_not_of(kNameCharacters) == std::string_view::npos;
}

// Up to the first comma that is not between parentheses.
std::string_view take_term(std::string_view& text) {
  size_t end = text.find_first_of(",(");
  if (end != std::string_view::npos && text[end] == '(') end = text.find(',', text.find(')', end));
  const std::string_view term = text.substr(0, end);
  text.remove_prefix(std::min(text.size(), term.size() + 1));
  return trim(term);
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trim(text.substr(prefix.size()));
  return true;
}

}  // namespace

Result<Selector::Term> Selector::parse_term(std::string_view text) {
  std::string_view rest = text;
  Term term{.negated = take_prefix(rest, "!")};
  term.key = rest.substr(0, rest.find_first_not_of(kNameCharacters));
  rest = trim(rest.substr(term.key.size()));
  bool understood = rest.empty();
  if (!rest.empty() && !term.negated) {
    term.negated = rest.starts_with("!=") || rest.starts_with("notin");
    if (take_prefix(rest, "!=") || take_prefix(rest, "==") || take_prefix(rest, "=")) {
      term.values.emplace_back(rest);
    } else if ((take_prefix(rest, "notin") || take_prefix(rest, "in")) && take_prefix(rest, "(") &&
               rest.ends_with(')')) {
      term.values = split_list(rest.substr(0, rest.size() - 1));
    }
    understood = !term.values.empty() && std::ranges::all_of(term.values, is_plain);
  }
  if (understood && !term.key.empty()) return term;
  return fail("'{}' is not a label selector; write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY or !KEY", text);
}

Result<Selector> Selector::parse(std::string_view text) {
  Selector selector;
  while (!text.empty()) {
    const std::string_view part = take_term(text);
    if (part.empty()) continue;
    HP_TRY(Term term, parse_term(part));
    selector.terms_.push_back(std::move(term));
  }
  return selector;
}

bool Selector::matches(const profile::Labels& labels) const {
  return std::ranges::all_of(terms_, [&](const Term& term) {
    const auto label = labels.find(term.key);
    const bool has =
        label != labels.end() && (term.values.empty() || std::ranges::count(term.values, label->second) > 0);
    return has != term.negated;
  });
}

bool matches_pattern(std::string_view pattern, std::string_view name) {
  const std::string wanted = to_lower(pattern);
  const std::string text = to_lower(name);
  size_t in_pattern = 0;
  size_t star = std::string::npos;
  size_t after_star = 0;
  for (size_t in_text = 0; in_text < text.size();) {
    const bool more = in_pattern < wanted.size();
    if (more && wanted[in_pattern] == '*') {
      star = in_pattern++;
      after_star = in_text;
    } else if (more && (wanted[in_pattern] == '?' || wanted[in_pattern] == text[in_text])) {
      ++in_pattern;
      ++in_text;
    } else if (star != std::string::npos) {
      in_pattern = star + 1;
      in_text = ++after_star;
    } else {
      return false;
    }
  }
  return wanted.find_first_not_of('*', in_pattern) == std::string::npos;
}

bool matches_any(std::span<const std::string> patterns, std::string_view name) {
  return std::ranges::any_of(patterns, [&](const std::string& one) { return matches_pattern(one, name); });
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items;
  for (const std::string_view item : split(text, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

}  // namespace hotprobe::agent
