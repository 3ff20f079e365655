#include "server/clickhouse/open.h"

#include "server/clickhouse/query.h"
#include "server/clickhouse/retention.h"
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
                                    const QueryLimits& limits) override {
    return Query(database_, selector, limits).totals(event);
  }

  Result<> timelines(const Selector& selector, const QueryLimits& limits,
                     const TimelineHandler& handle) override {
    return Query(database_, selector, limits).timelines(handle);
  }

  Result<bool> maintain(int64_t now_s, const Retention& retention) override {
    if (!next_maintenance_.passed()) return false;
    next_maintenance_ = Deadline::after(kMaintenanceIntervalNs);
    HP_CHECK(trimmer_.apply(now_s, retention));
    return false;
  }

  // Reaches a replica of every shard, as an upload would.
  Result<Status> status() override {
    HP_CHECK(database_.select(
        {.sql = fmt::format("SELECT count() FROM {} WHERE day = {}", database_.name_of(kTexts), UINT32_MAX),
         .deadline = Deadline::after(kStatusWaitNs)}));
    return Status{.bytes = trimmer_.bytes()};
  }

 private:
  Database database_;
  Writer writer_{database_};
  Trimmer trimmer_{database_};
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
