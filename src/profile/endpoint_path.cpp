#include "profile/endpoint_path.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace hotprobe::profile {
namespace {

constexpr std::string_view kId = "{id}";
constexpr size_t kLongestWord = 24;
constexpr size_t kLongestSegment = 64;
constexpr size_t kLongestExtension = 5;
constexpr size_t kMaxSegments = 16;

bool is_digit(uint8_t c) {
  return std::isdigit(c) != 0;
}

bool is_alphanumeric(uint8_t c) {
  return std::isalnum(c) != 0;
}

// Two letters that words of the Latin alphabet seldom put together, and a third of random pairs are.
bool is_rare_pair(char first, char second) {
  const auto is_in = [](char c, std::string_view letters) { return letters.contains(c); };
  if (is_digit(first) || is_digit(second)) return false;
  if (first == 'q') return !is_in(second, "ul");
  if (is_in(first, "aeiouy")) return is_in(first, "iuy") && is_in(second, "hjqwy");
  if (is_in(second, "aeiouy")) return false;
  if (is_in(first, "jvz")) return true;
  if (is_in(second, "jqxz")) return !is_in(first, "bnrst");
  return (first == 'x' && !is_in(second, "cmpt")) ||
         (is_in(first, "bfghkpw") && is_in(second, "bfgkvw") && first != second);
}

// Names such as "v2", "oauth2", "2fa" and "sha256" have one short number, and "GetOrderById" has words.
bool looks_generated(std::string_view run) {
  size_t digits = 0, numbers = 0, humps = 0, vowels = 0, rare = 0, consonants = 0, most_consonants = 0;
  for (size_t i = 0; i < run.size(); ++i) {
    const uint8_t c = run[i];
    digits += is_digit(c) ? 1 : 0;
    numbers += is_digit(c) && (i == 0 || !is_digit(run[i - 1])) ? 1 : 0;
    humps += i > 0 && std::isupper(c) != 0 ? 1 : 0;
    const auto letter = static_cast<char>(std::tolower(c));
    const bool is_vowel = std::string_view("aeiouy").contains(letter);
    vowels += is_vowel ? 1 : 0;
    rare += i > 0 && std::isupper(c) == 0 && is_rare_pair(static_cast<char>(std::tolower(run[i - 1])), letter)
                ? 1
                : 0;
    consonants = is_vowel || is_digit(c) || std::isupper(c) != 0 ? 0 : consonants + 1;
    most_consonants = std::max(most_consonants, consonants);
  }
  const bool is_hex = std::ranges::all_of(run, [](uint8_t c) { return std::isxdigit(c) != 0; });
  if (digits == run.size() || digits > 3 || numbers > 1 || (is_hex && run.size() >= 8)) return true;
  if (run.size() < 8) return digits > 0 && humps > 1 && humps + digits + 1 < run.size();
  return rare + (most_consonants > 4 ? 1 : 0) + (digits > 0 && !is_digit(run.back()) ? 1 : 0) >= 2 ||
         humps * 3 > run.size() || (run.size() >= 12 && vowels * 6 < run.size()) ||
         (run.size() > kLongestWord && humps == 0) ||
         (digits > 0 && !is_digit(run.back()) && humps * 4 > run.size());
}

// Dashes can cut a token into pieces that each pass for a name. But its capitals begin no words.
bool is_jumble(std::string_view name) {
  const auto at = [&](size_t i) -> uint8_t { return i < name.size() ? name[i] : 0; };
  size_t oddities = 0;
  for (size_t i = 1; i < name.size(); ++i) {
    if (!is_alphanumeric(at(i)) || !is_alphanumeric(at(i - 1))) continue;
    const bool begins_word = std::islower(at(i + 1)) != 0 && std::islower(at(i + 2)) != 0;
    if (is_digit(at(i)) != is_digit(at(i - 1)) || (std::isupper(at(i)) != 0 && !begins_word)) ++oddities;
  }
  return name.size() >= 16 && oddities >= 5 && !name.contains('%');
}

bool is_id(std::string_view name) {
  if (name.size() > kLongestSegment || is_jumble(name) || name.contains('@') || name.contains("%40") ||
      name.contains('='))
    return true;
  for (size_t at = 0; at < name.size();) {
    // An escape is a letter of another alphabet.
    if (name[at] == '%') {
      at += 3;
      continue;
    }
    const auto size = static_cast<size_t>(std::ranges::find_if_not(name.substr(at), is_alphanumeric) -
                                          (name.begin() + static_cast<ptrdiff_t>(at)));
    if (size > 0 && looks_generated(name.substr(at, size))) return true;
    at += std::max<size_t>(size, 1);
  }
  return false;
}

// A parameter of a route: "{id}", "{*rest}", "{page:int:min(1)?}".
bool is_placeholder(std::string_view name) {
  const std::string_view variable = name.substr(0, name.find_first_of(":="));
  return name.starts_with('{') && name.ends_with('}') && name.size() <= kLongestSegment &&
         variable.size() <= kLongestWord && std::ranges::none_of(variable, is_digit);
}

// A route marks an optional parameter with "?}", at the end of a segment.
size_t start_of_query(std::string_view path) {
  size_t at = path.find_first_of("?#");
  const auto is_in_placeholder = [&] {
    const size_t start = path.rfind('/', at) + 1;
    const size_t end = path.find('/', at);
    return path.substr(at, end - at) == "?}" && is_placeholder(path.substr(start, end - start));
  };
  while (at != npos && is_in_placeholder()) at = path.find_first_of("?#", at + 1);
  return at;
}

// "v1.2"
bool is_version(std::string_view segment) {
  return segment.size() > 1 && segment.size() <= 6 && segment.starts_with('v') &&
         std::ranges::all_of(segment.substr(1), [](char c) { return is_digit(c) || c == '.'; });
}

std::string fold_segment(std::string_view segment) {
  if (is_version(segment) || is_placeholder(segment)) return std::string(segment);
  const size_t dot = segment.rfind('.');
  std::string_view extension = dot == std::string_view::npos ? "" : segment.substr(dot);
  const bool is_file =
      extension.size() > 1 && extension.size() <= kLongestExtension + 1 &&
      std::ranges::all_of(extension.substr(1), [](uint8_t c) { return std::islower(c) != 0; });
  if (!is_file || segment.contains('@') || segment.contains("%40")) extension = "";
  const std::string_view name = segment.substr(0, segment.size() - extension.size());
  return is_placeholder(name) || !is_id(name) ? std::string(segment) : std::string(kId).append(extension);
}

}  // namespace

std::string fold_path(std::string_view path) {
  path = path.substr(0, start_of_query(path));
  std::string folded;
  size_t count = 0;
  for (std::string_view segment : split(path, '/')) {
    if (count++ > 0) folded += '/';
    if (count > kMaxSegments) return folded.append(kId);
    // ";jsessionid=..." and its like are parameters.
    folded += fold_segment(take_until(segment, ';'));
  }
  return folded;
}

std::string host_and_path(std::string_view url) {
  const std::string scheme = to_lower(url.substr(0, url.find("://")));
  if ((scheme != "http" && scheme != "https") || !url.contains("://")) return "";
  url.remove_prefix(url.find("://") + 3);
  // A password that is not escaped can hold any of the characters that end a host.
  const size_t first_end = std::min(url.find_first_of("/?#"), url.size());
  const std::string_view port =
      url.substr(0, first_end).substr(std::min(url.substr(0, first_end).rfind(':'), first_end));
  const bool is_cut_password = port.find_first_not_of(":0123456789]") != npos;
  url.remove_prefix((is_cut_password ? url : url.substr(0, first_end)).rfind('@') + 1);
  const size_t end = std::min(url.find_first_of("/?#"), url.size());
  const std::string_view host =
      url.substr(0, url.starts_with('[') ? url.substr(0, end).find(']') + 1 : std::min(url.find(':'), end));
  return host.empty() ? "" : valid_utf8(to_lower(host) + fold_path(url.substr(end)));
}

}  // namespace hotprobe::profile
