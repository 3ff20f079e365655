#include "formats/perf_script_lines.h"

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"

namespace hotprobe::formats::perf_script {
namespace {

bool consists_of(std::string_view word, std::string_view letters) {
  return !word.empty() && word.find_first_not_of(letters) == npos;
}

// "654.697613:"
std::optional<int64_t> parse_time_ns(std::string_view word) {
  constexpr size_t kDigits = 9;
  if (!word.ends_with(':')) return std::nullopt;
  word.remove_suffix(1);
  const auto seconds = parse_number<uint32_t>(take_until(word, '.'));
  auto fraction = parse_number<uint32_t>(word);
  if (!seconds || !fraction || word.size() > kDigits) return std::nullopt;
  for (size_t digits = word.size(); digits < kDigits; ++digits) *fraction *= 10;
  return *seconds * kSecond + *fraction;
}

// "4712" or "4711/4712". It is -1 for a thread that has ended.
bool parse_ids(std::string_view word, Header& header) {
  const bool has_pid = word.contains('/');
  const auto pid = has_pid ? parse_number<int32_t>(take_until(word, '/')) : 0;
  const auto thread = parse_number<int32_t>(word);
  if (!pid || !thread) return false;
  header.pid = std::max(*pid, 0);
  header.thread = std::max(*thread, 0);
  return true;
}

bool is_core(std::string_view word) {
  return word.starts_with('[') && word.ends_with(']') && parse_number<int>(word.substr(1, word.size() - 2));
}

std::string_view last_word(std::string_view text) {
  return text.substr(text.find_last_of(" \t") + 1);
}

std::string_view before(std::string_view text, std::string_view word) {
  return trim(text.substr(0, word.data() - text.data()));
}

// A command can hold spaces and digits, so what follows it is read from the end.
bool parse_task(std::string_view text, Header& header) {
  if (const std::string_view mode = last_word(text); header.time_ns && consists_of(mode, "KUHGgMESp"))
    text = before(text, mode);
  if (is_core(last_word(text))) text = before(text, last_word(text));
  const bool has_ids = parse_ids(last_word(text), header);
  header.command = has_ids ? before(text, last_word(text)) : text;
  return has_ids;
}

std::optional<int64_t> parse_period(std::string_view word) {
  return word.starts_with('-') ? std::nullopt : parse_number<int64_t>(word);
}

// What follows the time: a period, an event, both or neither. A leaf's address is followed by no event.
void parse_after_time(std::string_view text, Header& header) {
  std::string_view rest = text;
  std::string_view word = take_word(rest);
  constexpr size_t kPeriodEnd = 11;  // a space and a field of 10; an address has a field of 16
  const auto period = parse_period(word);
  if (period && text.size() - rest.size() <= std::max(kPeriodEnd, word.size() + 1)) {
    header.period = period;
    text = rest;
    word = take_word(rest);
  } else if (std::string_view ahead = rest; period && take_word(ahead).ends_with(':')) {
    header.period = period;
    word = take_word(rest);
  }
  if (word.ends_with(':')) header.event = word.substr(0, word.size() - 1);
  header.rest = trim(header.event.empty() ? text : rest);
}

// With no time between them, only its field of 10 tells a period from a thread's id.
std::optional<Header> parse_without_time(std::string_view task, Header header) {
  const std::string_view word = last_word(task);
  const std::string_view others = before(task, word);
  if (const auto period = parse_period(word); period && task.size() - others.size() > 10) {
    Header with_period = header;
    with_period.period = period;
    if (parse_task(others, with_period)) return with_period;
  }
  return parse_task(task, header) ? std::optional(header) : std::nullopt;
}

}  // namespace

std::optional<Header> parse_header(std::string_view line) {
  constexpr size_t kMaxWords = 14;  // a command has at most 15 letters
  line = trim(line);
  std::optional<Header> by_event;
  std::string_view rest = line;
  for (size_t count = 0; count < kMaxWords && !rest.empty(); ++count) {
    const std::string_view word = take_word(rest);
    if (Header header{.time_ns = parse_time_ns(word)}; header.time_ns) {
      parse_task(before(line, word), header);
      parse_after_time(line.substr(word.data() + word.size() - line.data()), header);
      return header;
    }
    if (!by_event && word.size() > 1 && word.ends_with(':'))
      by_event = parse_without_time(before(line, word),
                                    {.event = word.substr(0, word.size() - 1), .rest = trim(rest)});
  }
  return by_event ? by_event : parse_without_time(line, {});
}

std::optional<Call> parse_call(std::string_view line) {
  Call call{.address = take_word(line)};
  if (call.address.size() > 16 || !consists_of(call.address, "0123456789abcdef")) return std::nullopt;
  // A symbol and a path can both hold parentheses.
  size_t open = npos;
  if (line = line.substr(0, line.find_last_not_of(" \t") + 1); line.ends_with(')')) {
    for (const std::string_view start : {" (/", " ([", " (inlined)", " (./"}) {
      if (open == npos) open = line.rfind(start);
    }
  }
  if (open != npos) call.file = line.substr(open + 2, line.size() - open - 3);
  call.symbol = trim(line.substr(0, open));
  if (const size_t plus = call.symbol.rfind("+0x");
      plus != npos && consists_of(call.symbol.substr(plus + 3), "0123456789abcdef"))
    call.symbol = call.symbol.substr(0, plus);
  return call;
}

}  // namespace hotprobe::formats::perf_script
