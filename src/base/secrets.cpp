#include "base/secrets.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace hotprobe {
namespace {

using namespace std::string_view_literals;
constexpr size_t kLongestName = 200;

// These count inside a word too, as in PGPASSWORD.
constexpr std::array kSecretParts{
    "password"sv,      "passwd"sv,     "passphrase"sv,   "passcode"sv,    "secret"sv,   "apikey"sv,
    "accesskey"sv,     "privatekey"sv, "authtoken"sv,    "accesstoken"sv, "apitoken"sv, "credential"sv,
    "authorization"sv, "licensekey"sv, "sessionid"sv,    "sessid"sv,      "privkey"sv,  "appkey"sv,
    "masterkey"sv,     "signingkey"sv, "encryptionkey"sv};
// These count at the end of a word, as in --dbpass, but for a few plain words.
constexpr std::array kSecretEndings{"pass"sv, "pwd"sv, "token"sv};
constexpr std::array kPlainWords{"bypass"sv,    "compass"sv, "surpass"sv,
                                 "multipass"sv, "oldpwd"sv,  "cancellationtoken"sv};
constexpr std::array kSecretWords{"pass"sv, "pwd"sv,    "pw"sv,         "token"sv,   "tokens"sv,
                                  "auth"sv, "bearer"sv, "cookie"sv,     "cookies"sv, "jwt"sv,
                                  "otp"sv,  "pin"sv,    "salt"sv,       "sig"sv,     "signature"sv,
                                  "cvv"sv,  "cvc"sv,    "requirepass"sv};
// A key is a secret, unless the word before it makes it the key of a table.
constexpr std::array kPlainKeys{"cache"sv, "array"sv,  "sort"sv,      "primary"sv, "foreign"sv, "routing"sv,
                                "row"sv,   "lookup"sv, "partition"sv, "meta"sv,    "option"sv,  "public"sv};
// In .NET's configuration these name a group of settings, of which only some are secret.
constexpr std::array kSections{"jwt"sv, "auth"sv, "tokens"sv, "secrets"sv, "credentials"sv, "cookies"sv};
// As its last word, these make a name say where a secret is, or of what kind.
constexpr std::array kAboutSecrets{"file"sv,   "path"sv,     "dir"sv,     "name"sv,    "type"sv,  "mode"sv,
                                   "length"sv, "lifetime"sv, "timeout"sv, "ttl"sv,     "stdin"sv, "count"sv,
                                   "size"sv,   "enabled"sv,  "scheme"sv,  "provider"sv};

bool is_among(std::string_view word, const auto& list) {
  return std::ranges::find(list, word) != list.end();
}

bool is_space(uint8_t c) {
  return std::isspace(c) != 0;
}

bool is_name_character(uint8_t c) {
  return std::isalnum(c) != 0 || "_-.:[]%"sv.contains(static_cast<char>(c));
}

// "Jwt:APISigningKey2" gives jwt, api, signing and key.
std::vector<std::string> words_of(std::string_view name) {
  const auto at = [&](size_t i) -> uint8_t { return i < name.size() ? name[i] : 0; };
  std::vector<std::string> words;
  for (size_t i = 0; i < name.size(); ++i) {
    if (at(i) == '%') {  // an escaped bracket, as in a form's user%5Bpassword%5D
      i += 2;
      words.emplace_back();
    }
    if (std::isalpha(at(i)) == 0 || (i >= 2 && at(i - 2) == '%')) continue;
    const bool is_hump =
        std::isupper(at(i)) != 0 && (std::islower(at(i - 1)) != 0 || std::islower(at(i + 1)) != 0);
    if (std::isalpha(at(i - 1)) == 0 || is_hump) words.emplace_back();
    words.back() += static_cast<char>(std::tolower(at(i)));
  }
  std::erase(words, "");
  return words;
}

// Where the quoted text that opens at `quote` closes; the end of the text if it was cut.
size_t closing_quote(std::string_view text, size_t quote) {
  for (size_t at = quote + 1; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == text[quote]) {
      // A connection string doubles a quote to escape it.
      if (at + 1 == text.size() || text[at + 1] != text[quote]) return at;
      ++at;
    }
  }
  return text.size();
}

struct Range {
  size_t begin, end;
};

// The password of the URL whose "://" ends at `start`. It can hold any character if nobody escaped it, so it
// runs to the last "@".
std::optional<Range> url_password(std::string_view text, size_t start) {
  std::string_view url = text.substr(start);
  url = url.substr(0, url.find("://"));
  url = url.substr(0, url.find_first_of(" \t\r\n\""));
  const size_t host_end = std::min(url.find_first_of("/?#"), url.size());
  const size_t colon = url.substr(0, host_end).find(':');
  if (const size_t at = url.substr(0, host_end).rfind('@');
      at != npos && (colon == npos || colon + 1 >= at)) {
    constexpr size_t kShortestToken = 16;  // "https://TOKEN@host"; a user's name is shorter
    return at >= kShortestToken ? std::optional(Range{start, start + at}) : std::nullopt;
  }
  const size_t at = url.rfind('@');
  if (colon == npos || at == npos || at < colon || url.starts_with('[')) return std::nullopt;
  const bool is_port = at > host_end && parse_number<uint16_t>(url.substr(colon + 1, host_end - colon - 1));
  return is_port ? std::nullopt : std::optional(Range{start + colon + 1, start + at});
}

// The value of the pair whose "=" or ":" is at `sign`, if its name is that of a secret.
std::optional<Range> secret_value(std::string_view text, size_t sign, size_t floor) {
  size_t name_end = sign;
  while (name_end > floor && text[name_end - 1] == ' ') --name_end;
  const bool is_quoted = name_end > floor && "\"'"sv.contains(text[name_end - 1]);
  if (is_quoted) --name_end;
  // A colon also joins the parts of one name, as in Jwt:Key=VALUE.
  if (text[sign] == ':' && !is_quoted && !text.substr(sign + 1).starts_with(' ')) return std::nullopt;
  size_t name = name_end;
  while (name > floor && name_end - name < kLongestName && is_name_character(text[name - 1])) --name;
  if (!names_a_secret(text.substr(name, name_end - name))) return std::nullopt;

  size_t begin = sign + 1;
  if (text.substr(sign).starts_with("=>")) ++begin;
  if (text[sign] == ':' || name_end < sign) begin = std::min(text.find_first_not_of(' ', begin), text.size());
  if (begin == text.size() || text.substr(begin - 1).starts_with(" --")) return std::nullopt;
  if ("\"'"sv.contains(text[begin])) return Range{begin + 1, closing_quote(text, begin)};
  // What ends the value depends on what holds the pair. A header or a connection string can have spaces in
  // it.
  const size_t gap = name > 0 ? text.find_last_not_of(' ', name - 1) : npos;
  char before = gap != npos && text[gap] == ';' ? ';' : name > 0 ? text[name - 1] : ' ';
  // The first pair of a connection string has its semicolon after it.
  const size_t next = text.find_first_of(";=\n", begin);
  if (before != '?' && before != '&' && !text.substr(name).starts_with('-') && next != npos &&
      text[next] == ';')
    before = ';';
  const std::string_view ends = is_quoted                        ? ",}]\n"
                                : before == '?' || before == '&' ? "& \"\n"
                                : text[sign] == ':'              ? "\n"
                                : before == ';'                  ? ";\n"
                                                                 : " \t\n";
  size_t end = std::min(text.find_first_of(ends, begin), text.size());
  if (before == ';') end = std::min(end, begin + std::min(text.substr(begin, end - begin).find(" -"), end));
  return Range{begin, end};
}

bool is_option(std::string_view word) {
  return word.starts_with('-') || (word.starts_with('/') && word.find('/', 1) == npos);
}

// "--password:VALUE", unless all of it is a name, as "--Jwt:Key" is; or "USER:PASSWORD@HOST".
std::optional<Range> value_after_colon(std::string_view word) {
  const size_t colon = word.find(':');
  if (colon == npos || colon + 1 == word.size() || word.substr(colon).starts_with("://")) return std::nullopt;
  const std::string_view name =
      word.substr(word.starts_with('/') ? 1 : 0, colon - (word.starts_with('/') ? 1 : 0));
  const std::string_view rest = word.substr(colon + 1);
  if (!std::ranges::all_of(name, is_name_character) || rest.starts_with(':') || rest.starts_with(' '))
    return std::nullopt;
  const std::string_view key = rest.substr(0, rest.find('='));
  const bool is_section =
      is_among(to_lower(name.substr(std::min(name.find_first_not_of('-'), name.size()))), kSections) &&
      std::ranges::all_of(key, is_name_character);
  if (names_a_secret(name) && !is_section) return Range{colon + 1, word.size()};
  const size_t at = word.rfind('@');
  if (at == npos || at <= colon + 1 || is_option(word)) return std::nullopt;
  return word.substr(at).starts_with("@sha256:") ? std::nullopt : std::optional(Range{colon + 1, at});
}

// A word that is one NAME=VALUE has a value up to its end, whatever that holds.
std::string mask_word(std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  const std::string_view bare = name.starts_with('/') ? name.substr(1) : name;
  if (name.size() + 1 < word.size() && std::ranges::all_of(bare, is_name_character) && names_a_secret(bare))
    return fmt::format("{}={}", name, kMasked);
  if (const auto value = value_after_colon(word))
    return fmt::format("{}{}{}", word.substr(0, value->begin), kMasked, word.substr(value->end));
  return mask_secrets(word);
}

bool takes_secret(std::string_view word) {
  return is_option(word) && std::ranges::all_of(word.substr(1), is_name_character) && names_a_secret(word) &&
         !value_after_colon(word);
}

// Splits at the spaces that are outside quotes, and keeps the quotes.
std::vector<std::string_view> split_line(std::string_view line) {
  std::vector<std::string_view> words;
  size_t begin = 0;
  for (size_t at = 0; at <= line.size(); ++at) {
    const bool can_open = at == begin || line[at - 1] == '=';
    if (at < line.size() && can_open && "\"'"sv.contains(line[at])) {
      at = std::min(closing_quote(line, at), line.size() - 1);
    } else if (at == line.size() || line[at] == ' ') {
      words.push_back(line.substr(begin, at - begin));
      begin = at + 1;
    }
  }
  return words;
}

// `nested` says that a word may itself be a command, as after `sh -c`.
std::string mask_words(const auto& words, bool nested) {
  std::string line;
  bool is_secret = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (i > 0) line += ' ';
    if (is_secret && !word.empty() && !word.starts_with("--")) {
      line += kMasked;
      is_secret = false;
      continue;
    }
    // As curl takes it.
    const bool is_login = i > 0 && (words[i - 1] == "--user" || words[i - 1] == "-u") && word.contains(':') &&
                          !word.contains("://");
    const std::string masked =
        is_login ? fmt::format("{}:{}", word.substr(0, word.find(':')), kMasked) : mask_word(word);
    line += nested && std::ranges::any_of(masked, is_space) ? mask_words(split_line(masked), false) : masked;
    if (!word.empty()) is_secret = takes_secret(word);
  }
  return line;
}

}  // namespace

bool names_a_secret(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  if (words.empty() || is_among(words.back(), kAboutSecrets)) return false;
  std::string joined;
  for (size_t i = 0; i < words.size(); ++i) {
    joined += words[i];
    if (is_among(words[i], kSecretWords) && (i == 0 || words[i - 1] != "cancellation")) return true;
    const auto ends_it = [&](std::string_view end) {
      return words[i].size() > end.size() && words[i].ends_with(end);
    };
    if (std::ranges::any_of(kSecretEndings, ends_it) && !is_among(words[i], kPlainWords)) return true;
    // Alone it is a secret as an option, and an index as a parameter.
    const bool is_qualified = i > 0 ? !is_among(words[i - 1], kPlainKeys) : name.starts_with('-');
    if (words[i] == "key" && is_qualified) return true;
  }
  return std::ranges::any_of(kSecretParts, [&](std::string_view part) { return joined.contains(part); });
}

std::string mask_secrets(std::string_view text) {
  std::string masked;
  size_t copied = 0;
  for (size_t at = text.find_first_of("=:"); at != npos; at = text.find_first_of("=:", at + 1)) {
    const auto secret =
        text.substr(at).starts_with("://") ? url_password(text, at + 3) : secret_value(text, at, copied);
    if (!secret || secret->begin >= secret->end) continue;
    masked.append(text.substr(copied, secret->begin - copied)).append(kMasked);
    copied = secret->end;
    at = copied - 1;
  }
  return masked.append(text.substr(copied));
}

std::string mask_command(std::span<const std::string> words) {
  return mask_words(words, true);
}

std::string mask_command(std::string_view line) {
  // Masking a stray quote can change where a value ends, so that the next pass masks a little more.
  constexpr int kMaxPasses = 8;
  // Only a crafted file has a longer one, and its words would take many times its size.
  constexpr size_t kLongestLine = 128 << 10;
  std::string masked =
      line.size() > kLongestLine ? valid_utf8(line.substr(0, kLongestLine)) : std::string(line);
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    // First as a whole, since a value with spaces is known only by the pairs around it.
    const std::string before = std::exchange(masked, mask_words(split_line(mask_secrets(masked)), false));
    if (masked == before) break;
  }
  return masked;
}

}  // namespace hotprobe
