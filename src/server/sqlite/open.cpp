#include "server/sqlite/open.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <mutex>

#include "base/fd.h"
#include "server/sqlite/reader.h"
#include "server/sqlite/schema.h"
#include "server/sqlite/writer.h"

namespace hotprobe::server::sqlite {
namespace {

// A profile takes 1 to 10 KB, and larger pages would leave much of each one empty.
constexpr const char* kLayout = "PRAGMA page_size = 1024; PRAGMA auto_vacuum = INCREMENTAL";
// With FULL, a commit is on the disk when it returns.
constexpr const char* kSettings =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 8192;"
    "PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -16384; PRAGMA secure_delete = OFF";
constexpr int64_t kUpkeepPieceNs = 20 * kMillisecond;
constexpr int64_t kVacuumPages = 1024;

// One connection writes and checkpoints; each query borrows one of its own to read.
class SqliteStore final : public Store {
 public:
  SqliteStore(Fd lock, std::string path, Database database)
      : lock_(std::move(lock)), path_(std::move(path)), database_(std::move(database)), writer_(database_) {}

  Result<std::vector<bool>> add(std::span<const Profile* const> batch) override {
    std::vector<bool> added;
    HP_CHECK(write([&]() -> Result<> {
      for (const Profile* profile : batch) {
        HP_TRY(const bool is_new, writer_.add(*profile, time(nullptr)));
        added.push_back(is_new);
      }
      return {};
    }));
    return added;
  }

  Result<> each_series(const Selector& selector, const QueryLimits& limits,
                       const SeriesHandler& handle) override {
    return read([&](Database& database) { return Reader(database, selector, limits).each_series(handle); });
  }

  Result<std::vector<Point>> chart(const Selector& selector, int64_t step_s,
                                   const QueryLimits& limits) override {
    return read([&](Database& database) { return Reader(database, selector, limits).chart(step_s); });
  }

  Result<profile::Recording> totals(const Selector& selector, std::optional<profile::Event> event,
                                    const QueryLimits& limits, std::optional<int64_t> step_s) override {
    return read([&](Database& database) {
      Reader reader(database, selector, limits);
      return step_s ? reader.totals_by_step(event, *step_s) : reader.totals(event);
    });
  }

  Result<> timelines(const Selector& selector, const QueryLimits& limits,
                     const TimelineHandler& handle) override {
    return read([&](Database& database) { return Reader(database, selector, limits).timelines(handle); });
  }

  Result<Places> find_trace(const Selector& selector, uint32_t key, const QueryLimits& limits) override {
    return read([&](Database& database) { return Reader(database, selector, limits).find_trace(key); });
  }

  Result<uint64_t> remove(const Selector& selector) override {
    uint64_t all = 0;
    for (uint64_t removed = 1; removed > 0; all += removed) {
      HP_CHECK(write([&]() -> Result<> {
        HP_TRY(removed, writer_.remove_some(selector, time(nullptr)));
        return {};
      }));
      sleep_ns(kMillisecond);  // a mutex need not let uploads in
    }
    return all;
  }

  Result<> end_session(uint64_t id, int64_t expiry_s) override {
    return write([&]() -> Result<> {
      HP_CHECK(database_.run("DELETE FROM ended_sessions WHERE expiry < ?", {int64_t{time(nullptr)}}));
      return database_.run("REPLACE INTO ended_sessions VALUES (?, ?)", {static_cast<int64_t>(id), expiry_s});
    });
  }

  Result<std::set<uint64_t>> ended_sessions(int64_t now_s) override {
    return read([&](Database& database) -> Result<std::set<uint64_t>> {
      std::set<uint64_t> ids;
      HP_CHECK(database.each("SELECT id FROM ended_sessions WHERE expiry >= ?", {now_s}, [&](const Row& row) {
        ids.insert(row.number(0));
        return Result<>();
      }));
      return ids;
    });
  }

  Result<bool> maintain(int64_t now_s, const Retention& retention) override {
    if (failure()) HP_CHECK(recover(retention, now_s));
    bool more = true;
    Removals removals;
    HP_CHECK(write([&]() -> Result<> {
      writer_.trim_dictionaries(now_s);
      for (const Deadline end = Deadline::after(kUpkeepPieceNs); more && !end.passed();) {
        HP_TRY(more, upkeep_step(retention, now_s, removals));
      }
      return {};
    }));
    report(retention, removals);
    return more;
  }

  Result<Status> status() override {
    if (const auto error = failure()) return Failure(*error);
    return read([](Database& database) -> Result<Status> {
      HP_TRY(const uint64_t bytes, used_bytes(database));
      HP_TRY(const uint64_t pending, count_pending_rollups(database, time(nullptr)));
      return Status{bytes, pending};
    });
  }

 private:
  using Removals = std::vector<Writer::Removal>;

  // Only once they are committed.
  static void report(const Retention& retention, const Removals& removals) {
    if (retention.log == nullptr) return;
    for (const auto& [reason, service, profiles] : removals) retention.log->add(reason, service, profiles);
  }

  Result<> write(const std::function<Result<>()>& work) {
    const std::lock_guard lock(write_mutex_);
    // Also true after an exception.
    if (std::exchange(unfinished_, true)) writer_.forget_dictionaries();
    Result<> written = database_.transaction(work);
    unfinished_ = !written;
    if (!written) set_failure(written.error());
    return written;
  }

  template <typename Work>
  std::invoke_result_t<Work, Database&> read(const Work& work) {
    HP_TRY(Database database, borrow_reader());
    std::invoke_result_t<Work, Database&> result;
    HP_CHECK(database.transaction([&]() -> Result<> {
      result = work(database);
      return {};
    }));
    const std::lock_guard lock(mutex_);
    if (readers_.size() < 8) readers_.push_back(std::move(database));
    return result;
  }

  Result<Database> borrow_reader() {
    const std::lock_guard lock(mutex_);
    if (readers_.empty()) return Database::open(path_, Database::Mode::read);
    Database database = std::move(readers_.back());
    readers_.pop_back();
    return database;
  }

  Result<bool> upkeep_step(const Retention& retention, int64_t now_s, Removals& removals) {
    HP_TRY(const bool removed, writer_.apply_retention(retention, now_s, removals));
    if (removed) return true;
    HP_TRY(const bool built, build_next_rollup(database_, now_s));
    if (built) return true;
    // Some free pages are soon used again. Many are given back to the file system.
    HP_TRY(const auto spare,
           database_.number(
               "SELECT freelist_count - page_count / 20 FROM pragma_freelist_count, pragma_page_count"));
    if (spare < kVacuumPages) return false;
    HP_CHECK(database_.script(fmt::format("PRAGMA incremental_vacuum({})", kVacuumPages)));
    return true;
  }

  // No upload comes while /readyz fails, so only a write of our own can show that there is room again.
  // Retention goes first, since it may be what makes the room.
  Result<> recover(const Retention& retention, int64_t now_s) {
    for (const Deadline end = Deadline::after(kSecond); !end.passed();) {
      bool removed = false;
      Removals removals;
      HP_CHECK(write([&]() -> Result<> {
        HP_TRY(removed, writer_.apply_retention(retention, now_s, removals));
        return {};
      }));
      report(retention, removals);
      if (!removed) break;
    }
    HP_CHECK(checkpoint());
    HP_CHECK(write([&] { return database_.run("INSERT INTO probe VALUES (zeroblob(262144))"); }));
    HP_CHECK(write([&] { return database_.run("DELETE FROM probe"); }));
    set_failure(std::nullopt);
    return {};
  }

  Result<> checkpoint() {
    const std::lock_guard lock(write_mutex_);
    return database_.script("PRAGMA wal_checkpoint(PASSIVE)");
  }

  std::optional<Error> failure() {
    const std::lock_guard lock(mutex_);
    return failure_;
  }

  void set_failure(std::optional<Error> error) {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(error);
  }

  Fd lock_;
  std::string path_;
  std::mutex write_mutex_;
  Database database_;
  Writer writer_;
  bool unfinished_ = false;

  std::mutex mutex_;
  std::vector<Database> readers_;  // closed first, so that the writer can remove the log
  std::optional<Error> failure_;
};

// Profiles name code and hosts, so the folder is private.
Result<Fd> lock_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::create_directories(folder.parent_path(), ignored);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    return fail_errno("cannot create {}", folder.string());
  Fd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock) return fail_errno("cannot open {}", folder.string());
  // A server that was just killed may not be quite gone.
  for (const Deadline end = Deadline::after(2 * kSecond); flock(lock.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) return fail_errno("cannot lock {}", folder.string());
    if (end.passed())
      return fail_with_fix(fmt::format("another server is using {}", folder.string()),
                           "stop it, or name another folder with --data");
    sleep_ns(20 * kMillisecond);
  }
  if (const Fd parent(::open(folder.parent_path().c_str(), O_RDONLY | O_CLOEXEC)); parent)
    fsync(parent.get());
  return lock;
}

Result<Database> open_database(const std::string& path) {
  HP_TRY(Database database, Database::open(path, Database::Mode::write));
  HP_TRY(const auto pages, database.number("PRAGMA page_count"));
  if (pages == 0) HP_CHECK(database.script(kLayout));
  HP_CHECK(migrate(database, migrations()));
  HP_CHECK(database.script(kSettings));
  // What a killed server wrote but had not synced must be durable before it is acknowledged as a duplicate.
  if (const Fd log(::open((path + "-wal").c_str(), O_RDONLY | O_CLOEXEC)); log && fsync(log.get()) != 0)
    return fail_errno("cannot sync its log");
  return database;
}

}  // namespace

Result<std::unique_ptr<Store>> open(const std::string& folder) {
  std::error_code error;
  std::filesystem::path whole = std::filesystem::absolute(folder, error);
  if (error) return fail_with_code(error.value(), "cannot find the data folder");
  if (!whole.has_filename()) whole = whole.parent_path();
  HP_TRY(Fd lock, lock_folder(whole));
  const std::string path = whole / kDatabaseName;
  Result<Database> database = open_database(path);
  if (!database) return wrap(database.error(), "cannot use " + path);
  return std::make_unique<SqliteStore>(std::move(lock), path, std::move(*database));
}

}  // namespace hotprobe::server::sqlite
