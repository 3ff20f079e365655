// The built-ins of PHP that ask something of another program, for the extension and for the sampler.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace hotprobe::wire::php {

enum class Ask : uint8_t {
  nothing,
  statement,  // in an argument
  prepared,   // in the property queryString
  executed,   // a prepared one whose text only the server has; an argument may be its name
  url,        // the first argument may be one
  stream,     // the first argument may have been opened from a URL
  curl_multi,
  curl,
  redis,
  session_lock,
  file_lock,
};

struct Asker {
  Ask ask = Ask::nothing;
  uint8_t arguments = 0;  // the statement is the last string among so many
  bool runs = true;       // else it only prepares a statement, or fetches its rows
};

constexpr bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  // NOLINTNEXTLINE(readability-use-anyofallof): that is no constant expression in C++17
  for (const std::string_view each : names) {
    if (each == name) return true;
  }
  return false;
}

// Not the functions that escape or quote a value, whose argument is data.
constexpr Asker asker_of(std::string_view type, std::string_view name) {
  if (is_one_of(type, {"PDO", "mysqli", "SQLite3"})) {
    if (!is_one_of(name,
                   {"query", "exec", "prepare", "querySingle", "real_query", "multi_query", "execute_query"}))
      return {};
    return {Ask::statement, 1, name != "prepare"};
  }
  if (type == "PDOStatement" && (name == "execute" || name.rfind("fetch", 0) == 0))
    return {Ask::prepared, 0, name == "execute"};
  if (type == "mysqli_stmt" && is_one_of(name, {"execute", "get_result", "store_result"}))
    return {Ask::executed, 0, name == "execute"};
  if (is_one_of(type, {"Redis", "RedisCluster"}))
    return {name.rfind('_', 0) == 0 ? Ask::nothing : Ask::redis};
  if (type == "SessionHandler" && name == "read") return {Ask::session_lock};
  if (type == "SplFileObject" && name == "flock") return {Ask::file_lock};
  if (!type.empty()) return {};
  if (is_one_of(name, {"mysqli_query", "mysqli_real_query", "mysqli_multi_query", "mysqli_execute_query",
                       "pg_query", "pg_query_params", "pg_send_query"}))
    return {Ask::statement, 2};
  if (name == "mysqli_prepare") return {Ask::statement, 2, false};
  if (name == "pg_prepare") return {Ask::statement, 3, false};
  if (name == "mysqli_stmt_execute") return {Ask::executed};
  if (is_one_of(name, {"pg_execute", "pg_send_execute"})) return {Ask::executed, 2};
  if (name == "pg_get_result") return {Ask::executed, 0, false};
  if (is_one_of(name, {"fread", "fgets", "stream_get_contents", "stream_copy_to_stream"}))
    return {Ask::stream, 0, false};
  if (is_one_of(name, {"curl_multi_exec", "curl_multi_select"})) return {Ask::curl_multi, 0, false};
  if (is_one_of(name, {"file_get_contents", "fopen", "file", "readfile", "get_headers"})) return {Ask::url};
  if (name == "curl_exec") return {Ask::curl};
  if (is_one_of(name, {"session_start", "session_regenerate_id"})) return {Ask::session_lock};
  return {is_one_of(name, {"flock", "file_put_contents"}) ? Ask::file_lock : Ask::nothing};
}

// As a query. The name of a session's file is its secret id.
constexpr std::string_view name_of_lock(Ask ask) {
  return ask == Ask::session_lock ? "session lock" : ask == Ask::file_lock ? "file lock" : "";
}

}  // namespace hotprobe::wire::php
