#include "server/sqlite/reader.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "server/packing.h"
#include "server/sqlite/dictionary.h"
#include "server/sqlite/schema.h"
#include "server/timeline_codec.h"

namespace hotprobe::server::sqlite {

using namespace profile;

Result<std::vector<Reader::Part>> Reader::parts() {
  std::vector<Part> found;
  const auto add = [&](const Row& row) -> Result<> {
    found.push_back({row.number(0), std::string(row.bytes(1))});
    return {};
  };
  const int64_t first_day = selector_.from_s / kDayS;
  const int64_t last_day = (selector_.to_s - 1) / kDayS;
  HP_CHECK(selector_.service
               ? database_.each("SELECT id, service FROM parts WHERE service = ? AND day BETWEEN ? AND ?",
                                {*selector_.service, first_day, last_day}, add)
               : database_.each("SELECT id, service FROM parts WHERE day BETWEEN ? AND ?",
                                {first_day, last_day}, add));
  return found;
}

Result<std::vector<Reader::Part>> Reader::selected_parts() {
  HP_TRY(std::vector<Part> found, parts());
  for (Part& part : found) {
    std::vector<int64_t> selected;
    bool all = true;
    HP_CHECK(database_.each("SELECT id, labels FROM series WHERE part = ? AND first < ? AND last >= ?",
                            {part.id, selector_.to_s, selector_.from_s}, [&](const Row& row) -> Result<> {
                              const bool matches =
                                  selector_.labels.empty() || selector_.matches(decode_labels(row.bytes(1)));
                              if (matches) selected.push_back(row.number(0));
                              all = all && matches;
                              return {};
                            }));
    if (all && !selected.empty()) selected = {kWholePart};
    for (const int64_t series : selected)
      part.ranges.emplace_back(database_, Scope{part.id, series}, selector_.from_s, selector_.to_s,
                               limits_.deadline);
  }
  std::erase_if(found, [](const Part& part) { return part.ranges.empty(); });
  return found;
}

Result<std::vector<Series>> Reader::series() {
  HP_TRY(const std::vector<Part> found, parts());
  std::map<std::string, Series> by_digest;
  for (const Part& part : found) {
    if (limits_.deadline.passed()) return too_costly("it takes longer than --query-timeout");
    const auto add = [&](const Row& row) -> Result<> {
      auto known = by_digest.find(std::string(row.bytes(0)));
      if (known == by_digest.end()) {
        Labels labels = decode_labels(row.bytes(3));
        if (!selector_.matches(labels)) return {};
        if (by_digest.size() == limits_.max_series)
          return too_costly(
              fmt::format("more than {} series", format_count(static_cast<int64_t>(limits_.max_series))));
        known =
            by_digest.emplace(row.bytes(0), Series{part.service, std::move(labels), "", INT64_MAX, 0}).first;
      }
      Series& series = known->second;
      series.first_s = std::min(series.first_s, row.number(1));
      series.last_s = std::max(series.last_s, row.number(2));
      if (row.bytes(4) > series.command) series.command = row.bytes(4);
      return {};
    };
    HP_CHECK(database_.each("SELECT digest, first, last, labels, command FROM series WHERE part = ?",
                            {part.id}, add));
  }
  std::vector<Series> in_range;
  for (auto& [digest, series] : by_digest) {
    if (series.first_s < selector_.to_s && series.last_s >= selector_.from_s)
      in_range.push_back(std::move(series));
  }
  return in_range;
}

Result<std::vector<Point>> Reader::chart(int64_t step_s) {
  HP_TRY(std::vector<Part> found, selected_parts());
  std::map<int64_t, Sums> steps;
  for (Part& part : found) {
    for (RangeReader& range : part.ranges)
      HP_CHECK(
          range.read_sums(step_s, [&](int64_t time_s, const Sums& sums) { steps[time_s / step_s] += sums; }));
  }
  std::vector<Point> points;
  points.reserve(steps.size());
  for (const auto& [step, sums] : steps) points.push_back({step * step_s, sums});
  return points;
}

Result<Recording> Reader::totals(std::optional<Event> event) {
  HP_TRY(std::vector<Part> found, selected_parts());
  Recording recording;
  StackCopier copier(recording, found.size() > 1 ? StackCopier::Sources::several : StackCopier::Sources::one);
  Totals merged;
  for (Part& part : found) {
    Totals totals(event);
    for (RangeReader& range : part.ranges) HP_CHECK(range.read_totals(totals));
    HP_TRY(const Dictionary dictionary, Dictionary::load(database_, part.id));
    copier.use(dictionary);
    for (Totals::Entry entry : totals.sorted()) {
      HP_TRY(entry.stack, copier.copy(entry.stack));
      HP_CHECK(merged.add(entry));
      if (recording.stacks.size() > limits_.max_stacks)
        return too_costly(
            fmt::format("more than {} stacks", format_count(static_cast<int64_t>(limits_.max_stacks))));
    }
  }
  for (const Totals::Entry& entry : merged.sorted()) {
    append_total(recording,
                 {.weight = static_cast<int64_t>(entry.weight),
                  .stack = entry.stack,
                  .event = entry.event,
                  .state = entry.state},
                 entry.count);
  }
  return recording;
}

Result<std::vector<Process>> Reader::processes(int64_t list) {
  Result<std::vector<Process>> found = damaged_blob();
  HP_CHECK(
      database_.each("SELECT data FROM process_lists WHERE id = ?", {list}, [&](const Row& row) -> Result<> {
        HP_TRY(Columns columns, Columns::unpack(row.bytes(0), 1));
        found = decode_processes(columns[0].rest());
        return {};
      }));
  return found;
}

Result<> Reader::timelines(const Store::TimelineHandler& handle) {
  HP_TRY(std::vector<Part> found, selected_parts());
  for (Part& part : found) {
    HP_TRY(const Dictionary dictionary, Dictionary::load(database_, part.id));
    Recording recording;
    StackCopier copier(recording, StackCopier::Sources::one);
    copier.use(dictionary);
    const auto visit = [&](const Row& row) -> Result<> {
      HP_TRY(Timeline timeline, decode_timeline(row.bytes(2)));
      recording = std::move(timeline.recording);
      recording.frames.clear();
      recording.stacks = {Stack{}};
      copier.start_over();
      for (Sample& sample : recording.samples) {
        HP_TRY(sample.stack, copier.copy(timeline.stack_ids[sample.stack]));
      }
      HP_TRY(recording.processes, processes(row.number(4)));
      return handle(ByteReader(row.bytes(3)).read<Digest>(), std::move(recording));
    };
    for (RangeReader& range : part.ranges) HP_CHECK(range.read_profiles(visit));
  }
  return {};
}

}  // namespace hotprobe::server::sqlite
