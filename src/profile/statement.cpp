#include "profile/statement.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <utility>
#include <vector>

#include "base/text.h"

namespace hotprobe::profile {
namespace {

constexpr size_t kMaxStatementBytes = 4096;

bool is_word_character(uint8_t c) {
  return std::isalnum(c) != 0 || c == '_' || c >= 0x80;
}

// Each returns the size of what `text` begins with, or 0 if it begins with no such thing.

size_t up_to(std::string_view text, std::string_view end, size_t from) {
  const size_t at = text.find(end, from);
  return at == npos ? text.size() : at + end.size();
}

size_t size_of_gap(std::string_view text) {
  if (text.starts_with("--")) return up_to(text, "\n", 2);
  if (text.starts_with("/*")) return up_to(text, "*/", 2);
  return std::isspace(static_cast<uint8_t>(text.front())) != 0 ? 1 : 0;
}

// Whether a backslash escapes a quote depends on the dialect. Either reading could turn a later string
// inside out, so all that follows is taken for the literal.
size_t size_of_string(std::string_view text) {
  if (text.front() != '\'') return 0;
  size_t size = 0;
  while (size < text.size() && text[size] == '\'') size = up_to(text, "'", size + 1);
  return text.substr(0, size).contains("\\'") ? text.size() : size;
}

size_t size_of_word(std::string_view text) {
  return std::ranges::find_if_not(text, is_word_character) - text.begin();
}

// PostgreSQL's $tag$...$tag$.
size_t size_of_tagged_string(std::string_view text) {
  const size_t tag = 2 + size_of_word(text.substr(1));
  if (text.front() != '$' || tag > text.size() || text[tag - 1] != '$') return 0;
  return up_to(text, text.substr(0, tag), tag);
}

size_t size_of_number(std::string_view text) {
  if (std::isdigit(static_cast<uint8_t>(text.front())) == 0) return 0;
  return std::ranges::find_if_not(text, [](char c) { return is_word_character(c) || c == '.'; }) -
         text.begin();
}

// Also a parameter, and a quoted name.
size_t size_of_name(std::string_view text) {
  if (text.front() == '"' || text.front() == '`') return up_to(text, text.substr(0, 1), 1);
  return is_word_character(text.front()) || text.front() == '$' ? 1 + size_of_word(text.substr(1)) : 1;
}

// The apostrophe of "[Owner's]", or of a comment in a form that only some dialects have. It would turn all
// later strings inside out. A letter before a quote can also be a prefix, as in N'text'.
bool is_stray_quote(std::string_view before, std::string_view text) {
  const auto word =
      std::ranges::find_if_not(before | std::views::reverse, is_word_character) - before.rbegin();
  const bool is_prefix = word == 1 && std::string_view("bBeEnNxX").contains(before.back());
  return text.front() == '\'' && word > 0 && !is_prefix;
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// Where in a statement we are. SQLite and MySQL take "text" for a string as well, so it is kept only where a
// name belongs.
class Position {
 public:
  // In lower case.
  void pass(std::string token) {
    if (token == "(")
      lists_.push_back(last_ == "in" ? List::choices : opens_names() ? List::names : List::values);
    if (token == ")" && lists_.size() > 1) lists_.pop_back();
    if (token == "select") lists_.back() = List::names;
    if (token == "into" || token == "values" || token == "select" || token == ")")
      is_after_into_ = token == "into";
    if (token == "by" && is_among(last_, {"order", "group", "partition"})) token = "order by";
    if (token == "and" && std::exchange(is_between_, false))
      token = "between";
    else if (token == "between")
      is_between_ = true;
    last_ = std::move(token);
  }

  bool expects_table() const { return is_among(last_, {"from", "join", "into", "update", "table"}); }
  bool expects_name() const {
    if (last_ == "(" || last_ == ",") return lists_.back() == List::names;
    return expects_table() || begins_clause() || is_among(last_, {".", "as", "set", "with", "returning"});
  }
  bool is_in_choices() const { return lists_.back() == List::choices; }

 private:
  enum class List : uint8_t { names, values, choices };

  bool begins_clause() const {
    return is_among(last_, {"select", "distinct", "where", "and", "or", "not", "on", "having", "order by"});
  }
  bool opens_names() const {
    return is_after_into_ || begins_clause() || is_among(last_, {"conflict", "using"}) ||
           (last_ == "(" && expects_name());
  }

  std::vector<List> lists_{List::names};
  std::string last_;
  bool is_after_into_ = false;
  bool is_between_ = false;
};

size_t size_of_double_quoted_value(std::string_view text, const Position& position) {
  if (text.front() != '"') return 0;
  size_t size = 0;
  while (size < text.size() && text[size] == '"') size = up_to(text, "\"", size + 1);
  if (text.substr(0, size).contains("\\\"")) return text.size();
  return position.expects_name() || text.substr(size).starts_with('.') ? 0 : size;
}

// MySQL's comment. Elsewhere # begins an operator or a temporary table, and a quote behind it a string.
size_t size_of_hash_comment(std::string_view text, const Position& position) {
  if (text.front() != '#' || text.starts_with("#>") || position.expects_table()) return 0;
  const size_t size = up_to(text, "\n", 1);
  return text.substr(0, size).find_first_of("'\"$") != npos ? text.size() : size;
}

// Lists of them differ in length as those of literals do.
size_t size_of_listed_parameter(std::string_view text, const Position& position) {
  if (text.front() == '?') return position.is_in_choices() ? 1 : 0;
  return position.is_in_choices() && std::string_view("$@:").contains(text.front()) &&
                 size_of_word(text.substr(1)) > 0
             ? 1 + size_of_word(text.substr(1))
             : 0;
}

void add_literal(std::string& out) {
  for (const std::string_view list : {"?, ", "?,"}) {
    if (out.ends_with(list)) return out.resize(out.size() - list.size() + 1);
  }
  out += '?';
}

}  // namespace

std::string without_literals(std::string_view statement) {
  std::string out;
  Position position;
  while (!statement.empty() && out.size() <= kMaxStatementBytes) {
    const size_t literal =
        is_stray_quote(out, statement)
            ? statement.size()
            : std::max({size_of_string(statement), size_of_tagged_string(statement),
                        size_of_number(statement), size_of_double_quoted_value(statement, position),
                        size_of_hash_comment(statement, position),
                        size_of_listed_parameter(statement, position)});
    size_t size = size_of_gap(statement);
    if (size > 0) {
      if (!out.empty() && !out.ends_with(' ')) out += ' ';
    } else if (literal > 0) {
      size = literal;
      add_literal(out);
      position.pass("?");
    } else {
      size = size_of_name(statement);
      const std::string_view name = statement.substr(0, std::min(size, kMaxStatementBytes + 1));
      position.pass(to_lower(name));
      out += name;
    }
    statement.remove_prefix(size);
  }
  if (out.size() > kMaxStatementBytes) return valid_utf8(out.substr(0, kMaxStatementBytes)) + "…";
  return valid_utf8(trim(out));
}

}  // namespace hotprobe::profile
