#include "server/clickhouse/query.h"

#include <algorithm>

#include "base/text.h"
#include "server/clickhouse/ids.h"
#include "server/clickhouse/rollups.h"
#include "server/clickhouse/row_binary.h"
#include "server/footprint.h"
#include "server/limits.h"
#include "server/timeline_codec.h"

namespace hotprobe::server::clickhouse {
namespace {

constexpr int64_t kReplicationWaitNs = 2 * kSecond;
constexpr int64_t kReplicationPollNs = 200 * kMillisecond;
constexpr size_t kSeriesInPage = 20'000;
// Beyond its bytes in an answer: its places in our tables, and in the next statement.
constexpr uint64_t kBytesOfEntry = 160;

struct TimelineRow {
  Digest id{};
  uint64_t processes = 0;
  std::vector<uint64_t> stacks;
  std::string_view blob;
};

Result<profile::Recording> recording_of(const TimelineRow& row, const Dictionary& dictionary) {
  HP_TRY(Timeline timeline, decode_timeline(row.blob));
  profile::Recording& recording = timeline.recording;
  StackCopier copier(dictionary, recording);
  for (profile::Sample& sample : recording.samples) {
    const uint64_t place = timeline.stack_ids[sample.stack];
    if (place >= row.stacks.size()) return fail("a profile in ClickHouse is damaged");
    sample.stack = copier.copy(row.stacks[place]);
  }
  if (const auto text = dictionary.texts.find(row.processes); text != dictionary.texts.end()) {
    HP_TRY(recording.processes, decode_processes(text->second));
  }
  for (profile::Thread& thread : recording.threads) {
    if (thread.process < recording.processes.size()) continue;
    if (recording.processes.empty()) recording.processes.push_back({.command = std::string(kMissingName)});
    thread.process = 0;
  }
  return std::move(recording);
}

}  // namespace

Failure Query::too_many_stacks() const {
  return too_costly(fmt::format("{} stacks", format_count(static_cast<int64_t>(limits_.max_stacks))));
}

std::string Query::service_and_days() const {
  const std::string days =
      fmt::format("day >= {} AND day <= {}", day_of(selector_.from_s), day_of(selector_.to_s - 1));
  return selector_.service ? fmt::format("service = {} AND {}", id_of(*selector_.service), days) : days;
}

Result<> Query::each_series(const std::function<Result<>(uint64_t id, Series&& series)>& handle) {
  std::string after;
  for (size_t count = kSeriesInPage; count == kSeriesInPage;) {
    HP_TRY(const std::string rows,
           database_.select(
               {.sql = fmt::format("SELECT series, any(name), any(labels), max(command), min(time), "
                                   "max(time) FROM {} WHERE {}{} GROUP BY series "
                                   "HAVING min(time) < {} AND max(time) >= {} ORDER BY series LIMIT {}",
                                   database_.name_of(kSeries), service_and_days(), after, selector_.to_s,
                                   selector_.from_s, kSeriesInPage)},
               &limits_));
    count = 0;
    uint64_t last = 0;
    Result<> handled;
    using Text = std::string_view;
    HP_CHECK((read_rows<uint64_t, Text, Text, Text, int64_t, int64_t>(
        rows, [&](uint64_t id, Text service, Text labels, Text command, int64_t first_s, int64_t last_s) {
          ++count;
          last = id;
          Series series{std::string(service), decode_labels(labels), std::string(command), first_s, last_s};
          if (handled && selector_.matches(series.labels)) handled = handle(id, std::move(series));
        })));
    HP_CHECK(handled);
    limits_.give_back(rows.size());
    after = fmt::format(" AND series > toUInt64({})", last);
  }
  return {};
}

Result<std::string> Query::select_profiles(std::string_view columns, std::string_view join,
                                           std::string_view rest, std::string_view hours) {
  Statement statement;
  if (!selector_.labels.empty()) {
    HP_CHECK(each_series([&](uint64_t id, Series&& /*series*/) {
      statement.sets["matching"].push_back(id);
      return limits_.spend(kBytesOfEntry);
    }));
    if (statement.sets.empty()) return std::string();
  }
  // WHERE would filter only after the arrays are joined.
  statement.sql = fmt::format(
      "SELECT {} FROM {} FINAL {} PREWHERE hour >= {} AND hour <= {} AND time >= {} AND time < {} AND {} "
      "WHERE {}{} {}",
      columns, database_.name_of(kProfiles), join, hour_of(selector_.from_s), hour_of(selector_.to_s - 1),
      selector_.from_s, selector_.to_s, hours, service_and_days(),
      statement.sets.empty() ? "" : " AND series IN matching", rest);
  return database_.select(std::move(statement), &limits_);
}

Result<std::vector<Point>> Query::chart(int64_t step_s) {
  std::string columns = fmt::format("toInt64(intDiv(time, toInt64({}))) AS step", step_s);
  for (const char* column : {"profiles", "duration", "sample_rows", "lost", "partial"})
    columns += ", " + saturating_sum(column);
  columns += fmt::format(", [{}, {}, {}, {}, {}]", saturating_sum("cpu"), saturating_sum("wall"),
                         saturating_sum("alloc"), saturating_sum("lock_wait"), saturating_sum("exceptions"));
  HP_TRY(const std::string rows, select_profiles(columns, "", "GROUP BY step"));
  std::vector<Point> points;
  HP_CHECK((read_rows<int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, std::vector<int64_t>>(
      rows, [&](int64_t step, int64_t profiles, int64_t duration_ns, int64_t sample_rows, int64_t lost,
                int64_t partial, std::vector<int64_t>& weights) {
        Point point{step * step_s, {profiles, duration_ns, sample_rows, lost, partial}};
        weights.resize(point.sums.weights.size());
        std::ranges::copy(weights, point.sums.weights.begin());
        points.push_back(point);
      })));
  return points;
}

Result<std::string> Query::select_entries(const Table& table, std::string_view columns,
                                          std::vector<uint64_t> ids) {
  if (ids.empty()) return std::string();
  HP_CHECK(limits_.spend(ids.size() * kBytesOfEntry));
  Statement statement{.sql = fmt::format("SELECT id, {} FROM {} WHERE {} AND id IN wanted GROUP BY id",
                                         columns, database_.name_of(table), service_and_days())};
  statement.sets["wanted"] = std::move(ids);
  return database_.select(std::move(statement), &limits_);
}

Result<> Query::complete(Dictionary& dictionary, std::span<const uint64_t> stacks,
                         std::span<const uint64_t> texts) {
  for (size_t known = SIZE_MAX; known != dictionary.stacks.size();) {
    known = dictionary.stacks.size();
    if (known > limits_.max_stacks) return too_many_stacks();
    HP_TRY(const std::string rows,
           select_entries(kStacks, "any(caller), any(frames)", dictionary.missing_stacks(stacks)));
    HP_CHECK(dictionary.read_stacks(rows));
  }
  HP_TRY(const std::string rows, select_entries(kTexts, "any(bytes)", dictionary.missing_texts(texts)));
  return dictionary.read_texts(rows);
}

// Tables replicate on their own, so a replica can have a profile a moment before it has its stacks.
Result<Dictionary> Query::look_up(std::span<const uint64_t> stacks, std::span<const uint64_t> texts) {
  Dictionary dictionary;
  const bool has_replicas = !database_.address().cluster.empty();
  for (const Deadline wait_limit = Deadline::after(kReplicationWaitNs);; sleep_ns(kReplicationPollNs)) {
    HP_CHECK(complete(dictionary, stacks, texts));
    if (!has_replicas || wait_limit.passed()) return dictionary;
    if (dictionary.missing_stacks(stacks).empty() && dictionary.missing_texts(texts).empty())
      return dictionary;
  }
}

Result<std::string> Query::select_totals(std::optional<profile::Event> event, std::optional<int64_t> step_s) {
  const std::string step =
      step_s ? fmt::format("toInt64(intDiv(time, toInt64({0})) * {0})", *step_s) : "toInt64(0)";
  const std::string columns =
      fmt::format("{} AS step, stack, kind, {}, {}", step, saturating_sum("weight"), saturating_sum("looks"));
  const std::string rest = fmt::format(
      "{} GROUP BY {}stack, kind LIMIT {}",
      event ? fmt::format("AND intDiv(kind, {}) = {}", kStatesPerEvent, std::to_underlying(*event)) : "",
      step_s ? "step, " : "", limits_.max_stacks + 1);
  if (step_s || !selector_.labels.empty()) return select_profiles(columns, kEachTotal, rest);
  HP_TRY(const Coverage coverage, find_rollups(database_, selector_, limits_));
  if (coverage.rollups.empty()) return select_profiles(columns, kEachTotal, rest);
  HP_TRY(const std::string rolled,
         database_.select({.sql = fmt::format("SELECT {} FROM {} FINAL {} WHERE {} AND ({}) {}", columns,
                                              database_.name_of(kRollups), kEachTotal, service_and_days(),
                                              coverage.rollups, rest)},
                          &limits_));
  HP_TRY(const std::string others, select_profiles(columns, kEachTotal, rest, coverage.profiles));
  return rolled + others;
}

Result<profile::Recording> Query::totals(std::optional<profile::Event> event, std::optional<int64_t> step_s) {
  HP_TRY(const std::string rows, select_totals(event, step_s));
  // A row has 33 bytes, and three times that in the two lists.
  HP_CHECK(limits_.spend(3 * rows.size()));
  std::vector<uint64_t> stacks;
  std::vector<std::pair<profile::Sample, int64_t>> totals;
  HP_CHECK((read_rows<int64_t, uint64_t, uint8_t, int64_t, int64_t>(
      rows, [&](int64_t time_s, uint64_t stack, uint8_t kind, int64_t weight, int64_t count) {
        stacks.push_back(stack);
        totals.emplace_back(
            profile::Sample{.time_ns = std::clamp<int64_t>(time_s, 0, kEndOfTimeS) * kSecond,
                            .weight = weight,
                            .event = static_cast<profile::Event>(kind / kStatesPerEvent),
                            .state = static_cast<profile::ThreadState>(kind % kStatesPerEvent)},
            count);
      })));
  if (stacks.size() > limits_.max_stacks) return too_many_stacks();

  HP_TRY(const Dictionary dictionary, look_up(stacks, {}));
  profile::Recording recording;
  StackCopier copier(dictionary, recording);
  AnswerMeter meter(limits_);
  for (size_t row = 0; row < stacks.size(); ++row) {
    auto [sample, count] = totals[row];
    if (sample.event > profile::Event::exception || sample.state > profile::ThreadState::runnable ||
        count < 0)
      return fail("a profile in ClickHouse is damaged");
    sample.stack = copier.copy(stacks[row]);
    append_total(recording, sample, count);
    HP_CHECK(meter.update(recording));
  }
  return recording;
}

Result<Store::Places> Query::find_trace(uint32_t key) {
  HP_TRY(const std::string rows,
         database_.select({.sql = fmt::format("SELECT DISTINCT name, time FROM {} WHERE {} AND time >= {} "
                                              "AND time < {} AND has(keys, toUInt32({}))",
                                              database_.name_of(kTraces), service_and_days(),
                                              selector_.from_s, selector_.to_s, key)},
                          &limits_));
  Store::Places places;
  HP_CHECK((read_rows<std::string_view, int64_t>(
      rows, [&](std::string_view name, int64_t time_s) { places.emplace(name, time_s); })));
  return places;
}

Result<> Query::timelines(const Store::TimelineHandler& handle) {
  HP_TRY(const std::string bytes, select_profiles("id_high, id_low, processes, stacks, timeline", "", ""));
  HP_CHECK(limits_.spend(2 * bytes.size()));  // for the copies of its stacks
  std::vector<TimelineRow> rows;
  std::vector<uint64_t> stacks;
  std::vector<uint64_t> texts;
  HP_CHECK((read_rows<uint64_t, uint64_t, uint64_t, std::vector<uint64_t>, std::string_view>(
      bytes, [&](uint64_t high, uint64_t low, uint64_t processes, std::vector<uint64_t>& own_stacks,
                 std::string_view blob) {
        stacks.insert(stacks.end(), own_stacks.begin(), own_stacks.end());
        texts.push_back(processes);
        rows.push_back({digest_of_halves(high, low), processes, std::move(own_stacks), blob});
      })));
  HP_TRY(const Dictionary dictionary, look_up(stacks, texts));
  for (const TimelineRow& row : rows) {
    HP_CHECK(limits_.check_time());
    HP_TRY(profile::Recording recording, recording_of(row, dictionary));
    HP_CHECK(handle(row.id, std::move(recording)));
  }
  return {};
}

}  // namespace hotprobe::server::clickhouse
