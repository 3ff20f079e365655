// Why a request is not served, as its caller is told.
#pragma once

#include "base/result.h"
#include "net/server.h"

namespace hotprobe::server {

using Problem = net::Refusal;
template <typename T = void>
using Outcome = std::expected<T, Problem>;
using Rejection = std::unexpected<Problem>;

template <typename... Args>
Rejection reject(int status, fmt::format_string<Args...> format, Args&&... args) {
  return Rejection(Problem{status, fmt::format(format, std::forward<Args>(args)...)});
}

template <typename... Args>
Rejection past_limit(int status, const char* limit, fmt::format_string<Args...> format, Args&&... args) {
  return Rejection(Problem{status, fmt::format(format, std::forward<Args>(args)...), limit});
}

template <typename T>
Outcome<T> from_store(Result<T> result) {
  if (!result && result.error().error_number == E2BIG)
    return past_limit(422, "query-cost", "{}", result.error().message);
  if (!result && result.error().error_number == ENOBUFS)
    return past_limit(429, "queries", "{}", result.error().message);
  if (!result) return reject(503, "the store is not available: {}", result.error().message);
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return std::move(*result);
  }
}

}  // namespace hotprobe::server

// HP_CHECK and HP_TRY for an Outcome.
#define HP_REQUIRE(expression)                                             \
  do {                                                                     \
    if (auto hp_checked = (expression); !hp_checked)                       \
      return ::hotprobe::server::Rejection(std::move(hp_checked).error()); \
  } while (false)
#define HP_OBTAIN(declaration, expression) HP_OBTAIN_AS(HP_JOIN(hp_got_, __LINE__), declaration, expression)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and declarations
#define HP_OBTAIN_AS(name, declaration, expression)                         \
  auto name = (expression);                                                 \
  if (!name) return ::hotprobe::server::Rejection(std::move(name).error()); \
  declaration = std::move(*name)
// NOLINTEND(bugprone-macro-parentheses)
