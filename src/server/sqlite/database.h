// One SQLite connection, for one thread at a time. Values are only ever bound, never put into the SQL.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <variant>

#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hotprobe::server::sqlite {

// Text is bound as a blob, so that any bytes come back as they went in.
using Values = std::initializer_list<std::variant<int64_t, std::string_view>>;

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  bool is_null(int column) const;
  int64_t number(int column) const;
  std::string_view bytes(int column) const;  // valid as long as the row is

 private:
  sqlite3_stmt* statement_;
};

class Database {
 public:
  enum class Mode : uint8_t { read, write };
  static Result<Database> open(const std::string& path, Mode mode);

  Result<> script(const std::string& sql);

  // `sql` must be a literal: statements are kept by its address. `visit` must not run the same one.
  Result<> each(const char* sql, Values values, const std::function<Result<>(const Row& row)>& visit);
  Result<> run(const char* sql, Values values = {});
  // The first column of the last row; none if there is no row or it is NULL.
  Result<std::optional<int64_t>> number(const char* sql, Values values = {});
  // Returns the new row's id.
  Result<int64_t> insert(const char* sql, Values values);

  // Commits if `work` succeeds, and else rolls back. It reads one snapshot.
  Result<> transaction(const std::function<Result<>()>& work);

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  Failure last_error() const;

  std::unique_ptr<sqlite3, Close> handle_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace hotprobe::server::sqlite
