#include "server/clickhouse/open.h"

#include "server/clickhouse/query.h"
#include "server/clickhouse/removal.h"
#include "server/clickhouse/retention.h"
#include "server/clickhouse/rollups.h"
#include "server/clickhouse/row_binary.h"
#include "server/clickhouse/writer.h"

namespace hotprobe::server::clickhouse {
namespace {

constexpr int64_t kMaintenanceIntervalNs = 10 * kSecond;
constexpr int64_t kStatusWaitNs = 3 * kSecond;

class ClickHouseStore final : public Store {
 public:
  explicit ClickHouseStore(Address address) : database_(std::move(address)) {}

  Result<> prepare() { return database_.prepare(); }

  Result<std::vector<bool>> add(std::span<const Profile* const> batch) override { return writer_.add(batch); }
  int64_t batch_wait_ns() const override { return database_.address().batch_wait_ns; }

  Result<> each_series(const Selector& selector, const QueryLimits& limits,
                       const SeriesHandler& handle) override {
    return Query(database_, selector, limits).each_series([&](uint64_t /*id*/, Series&& series) {
      return handle(std::move(series));
    });
  }

  Result<std::vector<Point>> chart(const Selector& selector, int64_t step_s,
                                   const QueryLimits& limits) override {
    return Query(database_, selector, limits).chart(step_s);
  }

  Result<profile::Recording> totals(const Selector& selector, std::optional<profile::Event> event,
                                    const QueryLimits& limits, std::optional<int64_t> step_s) override {
    return Query(database_, selector, limits).totals(event, step_s);
  }

  Result<> timelines(const Selector& selector, const QueryLimits& limits,
                     const TimelineHandler& handle) override {
    return Query(database_, selector, limits).timelines(handle);
  }

  Result<Places> find_trace(const Selector& selector, uint32_t key, const QueryLimits& limits) override {
    return Query(database_, selector, limits).find_trace(key);
  }

  Result<uint64_t> remove(const Selector& selector) override { return remove_profiles(database_, selector); }

  Result<> end_session(uint64_t id, int64_t expiry_s) override {
    std::string row;
    append_row(row, day_of(expiry_s), uint64_t{0}, id);
    return database_.insert(kSessions, row);
  }

  Result<std::set<uint64_t>> ended_sessions(int64_t now_s) override {
    HP_TRY(const std::string rows,
           database_.select({.sql = fmt::format("SELECT id FROM {} WHERE day >= {}",
                                                database_.name_of(kSessions), day_of(now_s)),
                             .deadline = Deadline::after(kStatusWaitNs)}));
    std::set<uint64_t> ids;
    HP_CHECK(read_rows<uint64_t>(rows, [&](uint64_t id) { ids.insert(id); }));
    return ids;
  }

  Result<bool> maintain(int64_t now_s, const Retention& retention) override {
    if (next_maintenance_.passed()) {
      next_maintenance_ = Deadline::after(kMaintenanceIntervalNs);
      HP_CHECK(trimmer_.apply(now_s, retention));
    }
    return rollups_.make_next(now_s);
  }

  // Reaches a replica of every shard, as an upload would.
  Result<Status> status() override {
    HP_CHECK(database_.select(
        {.sql = fmt::format("SELECT count() FROM {} WHERE day = {}", database_.name_of(kTexts), UINT32_MAX),
         .deadline = Deadline::after(kStatusWaitNs)}));
    return Status{trimmer_.bytes(), rollups_.pending()};
  }

 private:
  Database database_;
  Writer writer_{database_};
  Trimmer trimmer_{database_};
  RollupMaker rollups_{database_};
  Deadline next_maintenance_ = Deadline::after(0);
};

}  // namespace

Result<std::unique_ptr<Store>> open(std::string_view address) {
  HP_TRY(Address parsed, parse_address(address));
  auto store = std::make_unique<ClickHouseStore>(std::move(parsed));
  HP_CHECK(store->prepare());
  return store;
}

}  // namespace hotprobe::server::clickhouse
