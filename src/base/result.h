#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdint>
#include <expected>
#include <string>
#include <utility>

namespace hotprobe {

// What code may branch on. The message is only for people.
enum class ErrorKind : uint8_t {
  other,
  usage,         // the command line is wrong: exit 2
  denied,        // we lack the right
  gone,          // the process has exited
  busy,          // somebody else has it, such as another hotprobe
  timed_out,     // no answer came
  no_memory,     // in the target or here
  no_socket,     // the runtime cannot be asked anything
  wrong_engine,  // the fix is to use another engine
};

ErrorKind kind_of_errno(int error_number);

struct Error {
  std::string message;   // one line that names the cause
  std::string fix;       // what the user can do about it; may be empty
  int error_number = 0;  // errno, where a system call failed
  ErrorKind kind = kind_of_errno(error_number);
};

template <typename T = void>
using Result = std::expected<T, Error>;
using Failure = std::unexpected<Error>;

template <typename... Args>
Failure fail(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::format(format, std::forward<Args>(args)...)});
}

template <typename... Args>
Failure fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(
      Error{.message = fmt::format(format, std::forward<Args>(args)...), .kind = ErrorKind::usage});
}

Failure fail_with_fix(std::string message, std::string fix, ErrorKind kind = ErrorKind::other);
Failure fail_with_code(int error_number, std::string_view what);

// Appends the text of the current errno.
template <typename... Args>
Failure fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  const int error_number = errno;
  return fail_with_code(error_number, fmt::format(format, std::forward<Args>(args)...));
}

// Prefixes the message with "context: ".
Failure wrap(Error error, std::string_view context);

}  // namespace hotprobe

// Returns the error of a failed Result from the calling function.
#define HP_CHECK(expression)                                     \
  do {                                                           \
    if (auto hp_checked = (expression); !hp_checked)             \
      return ::hotprobe::Failure(std::move(hp_checked).error()); \
  } while (false)

// HP_TRY(auto value, make_value()): declares or assigns the value, or returns the error.
#define HP_TRY(declaration, expression) HP_TRY_AS(HP_JOIN(hp_tried_, __LINE__), declaration, expression)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and declarations
#define HP_TRY_AS(name, declaration, expression)                  \
  auto name = (expression);                                       \
  if (!name) return ::hotprobe::Failure(std::move(name).error()); \
  declaration = std::move(*name)
// NOLINTEND(bugprone-macro-parentheses)
#define HP_JOIN(a, b) HP_JOIN_EXPANDED(a, b)
#define HP_JOIN_EXPANDED(a, b) a##b
