// Which calls and requests to trace. The extension applies this itself, so that a rare call is not lost among
// the common ones. A filter is lines of a kind and a glob; of each kind that is present, one line must match.
#pragma once

#include <cstddef>
#include <string_view>

namespace hotprobe::wire::php {

enum class FilterKind : char { any_name = 'n', function = 'f', class_name = 'c', url = 'u' };

// Unlike substr(), these never refer to libstdc++.
constexpr std::string_view first(std::string_view text, size_t count) {
  return {text.data(), count < text.size() ? count : text.size()};
}
constexpr std::string_view after(std::string_view text, size_t count) {
  text.remove_prefix(count < text.size() ? count : text.size());
  return text;
}

// Knows * and ?, and ignores the case of ASCII letters, as PHP does in names.
constexpr bool glob_matches(std::string_view glob, std::string_view text) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  size_t at = 0;
  size_t after_star = 0;
  size_t star_reach = 0;
  for (size_t position = 0; position < text.size();) {
    if (at < glob.size() && glob[at] == '*') {
      after_star = ++at;
      star_reach = position;
    } else if (at < glob.size() && (glob[at] == '?' || lower(glob[at]) == lower(text[position]))) {
      ++at;
      ++position;
    } else if (after_star != 0) {
      at = after_star;
      position = ++star_reach;
    } else {
      return false;
    }
  }
  while (at < glob.size() && glob[at] == '*') ++at;
  return at == glob.size();
}

// With or without its namespace.
constexpr bool name_matches(std::string_view glob, std::string_view name) {
  return !name.empty() && (glob_matches(glob, name) || glob_matches(glob, after(name, name.rfind('\\') + 1)));
}

template <typename Matches>
constexpr bool passes(std::string_view filter, FilterKind kind, Matches matches) {
  bool present = false;
  while (!filter.empty()) {
    const std::string_view line = first(filter, filter.find('\n'));
    filter = after(filter, line.size() + 1);
    if (line.empty() || line[0] != static_cast<char>(kind)) continue;
    if (matches(after(line, 1))) return true;
    present = true;
  }
  return !present;
}

constexpr bool selects_url(std::string_view filter, std::string_view path) {
  return passes(filter, FilterKind::url, [&](std::string_view glob) { return glob_matches(glob, path); });
}

constexpr bool selects_call(std::string_view filter, std::string_view class_name, std::string_view function) {
  const auto is_class = [&](std::string_view glob) { return name_matches(glob, class_name); };
  const auto is_function = [&](std::string_view glob) { return name_matches(glob, function); };
  const auto is_either = [&](std::string_view glob) {
    const size_t colons = glob.find("::");
    if (colons == std::string_view::npos) return is_function(glob) || is_class(glob);
    return is_class(first(glob, colons)) && is_function(after(glob, colons + 2));
  };
  return passes(filter, FilterKind::any_name, is_either) &&
         passes(filter, FilterKind::class_name, is_class) &&
         passes(filter, FilterKind::function, is_function);
}

}  // namespace hotprobe::wire::php
