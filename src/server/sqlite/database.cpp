#include "server/sqlite/database.h"

#include <sqlite3.h>

#include <cstring>

namespace hotprobe::server::sqlite {

bool Row::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

int64_t Row::number(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Row::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return data == nullptr ? "" : std::string_view(data, sqlite3_column_bytes(statement_, column));
}

void Database::Close::operator()(sqlite3* handle) const {
  sqlite3_close_v2(handle);
}

void Database::Close::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

Result<Database> Database::open(const std::string& path, Mode mode) {
  const int flags = mode == Mode::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2(path.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database;
  database.handle_.reset(handle);
  if (status != SQLITE_OK) return database.last_error();
  sqlite3_busy_timeout(handle, 5000);
  // The data folder may be the only one that can be written.
  HP_CHECK(database.script("PRAGMA temp_store = MEMORY"));
  return database;
}

Failure Database::last_error() const {
  const int code = sqlite3_errcode(handle_.get());
  if (code == SQLITE_FULL) return fail_with_code(ENOSPC, "the disk is full");
  const int system_error = sqlite3_system_errno(handle_.get());
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system_error != 0)
    return fail("SQLite: {}: {}", sqlite3_errmsg(handle_.get()), std::strerror(system_error));
  return fail("SQLite: {}", sqlite3_errmsg(handle_.get()));
}

Result<> Database::script(const std::string& sql) {
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) return last_error();
  return {};
}

Result<> Database::each(const char* sql, Values values,
                        const std::function<Result<>(const Row& row)>& visit) {
  auto& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v3(handle_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, nullptr) !=
        SQLITE_OK)
      return last_error();
    kept.reset(prepared);
  }
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(kept.get(), sqlite3_reset);
  int place = 0;
  for (const auto& value : values) {
    const auto* bytes = std::get_if<std::string_view>(&value);
    const int status =
        bytes == nullptr ? sqlite3_bind_int64(statement.get(), ++place, std::get<int64_t>(value))
                         : sqlite3_bind_blob64(statement.get(), ++place, bytes->empty() ? "" : bytes->data(),
                                               bytes->size(), SQLITE_STATIC);
    if (status != SQLITE_OK) return last_error();
  }
  for (;;) {
    const int status = sqlite3_step(statement.get());
    if (status == SQLITE_DONE) return {};
    if (status != SQLITE_ROW) return last_error();
    if (visit) HP_CHECK(visit(Row(statement.get())));
  }
}

Result<> Database::run(const char* sql, Values values) {
  return each(sql, values, nullptr);
}

Result<std::optional<int64_t>> Database::number(const char* sql, Values values) {
  std::optional<int64_t> found;
  HP_CHECK(each(sql, values, [&](const Row& row) -> Result<> {
    if (!row.is_null(0)) found = row.number(0);
    return {};
  }));
  return found;
}

Result<int64_t> Database::insert(const char* sql, Values values) {
  HP_CHECK(run(sql, values));
  return sqlite3_last_insert_rowid(handle_.get());
}

Result<> Database::transaction(const std::function<Result<>()>& work) {
  const auto roll_back = [](sqlite3* handle) {
    if (sqlite3_get_autocommit(handle) == 0) sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
  };
  const std::unique_ptr<sqlite3, decltype(roll_back)> unless_committed(handle_.get());
  HP_CHECK(run("BEGIN"));
  HP_CHECK(work());
  return run("COMMIT");
}

}  // namespace hotprobe::server::sqlite
