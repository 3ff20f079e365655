#include "server/sqlite/reader.h"

#include <algorithm>
#include <map>
#include <utility>

#include "server/footprint.h"
#include "server/packing.h"
#include "server/sqlite/schema.h"
#include "server/timeline_codec.h"

namespace hotprobe::server::sqlite {

using namespace profile;

Result<> Reader::hold(uint64_t bytes) {
  HP_CHECK(limits_.spend(bytes));
  held_bytes_ += bytes;
  return {};
}

void Reader::release() {
  limits_.give_back(std::exchange(held_bytes_, 0));
}

Result<std::vector<Reader::Part>> Reader::parts() {
  std::vector<Part> found;
  const auto add = [&](const Row& row) -> Result<> {
    found.push_back({row.number(0), std::string(row.bytes(1))});
    return limits_.spend(2 * sizeof(Part) + row.bytes(1).size());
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
                              return limits_.check_time();
                            }));
    if (all && !selected.empty()) selected = {kWholePart};
    HP_CHECK(limits_.spend(2 * selected.size() * sizeof(RangeReader)));
    for (const int64_t series : selected)
      part.ranges.emplace_back(database_, Scope{part.id, series}, selector_.from_s, selector_.to_s,
                               limits_.deadline);
  }
  std::erase_if(found, [](const Part& part) { return part.ranges.empty(); });
  return found;
}

Result<> Reader::each_series(const Store::SeriesHandler& handle) {
  HP_TRY(std::vector<Part> found, parts());
  std::ranges::sort(found, {}, &Part::service);
  for (auto start = found.begin(); start != found.end();) {
    const auto end = std::ranges::upper_bound(found, start->service, {}, &Part::service);
    HP_CHECK(series_of_service({std::exchange(start, end), end}, handle));
    release();
  }
  return {};
}

// A series has a row in each part that it lasts into. Labels are large, so they are read only as it is handed
// over.
Result<> Reader::series_of_service(std::span<const Part> parts, const Store::SeriesHandler& handle) {
  struct Stay {
    Digest series;
    int64_t id;
    int64_t first_s;
    int64_t last_s;
  };
  std::vector<Stay> stays;
  for (const Part& part : parts) {
    HP_CHECK(database_.each(
        "SELECT digest, id, first, last FROM series WHERE part = ?", {part.id}, [&](const Row& row) {
          stays.push_back(
              {ByteReader(row.bytes(0)).read<Digest>(), row.number(1), row.number(2), row.number(3)});
          return hold(2 * sizeof(Stay));
        }));
  }
  std::ranges::sort(stays, {}, &Stay::series);
  for (auto start = stays.begin(); start != stays.end();) {
    const auto end =
        std::find_if(start, stays.end(), [&](const Stay& stay) { return stay.series != start->series; });
    const std::span own(std::exchange(start, end), end);
    Series series{.service = parts.front().service,
                  .first_s = std::ranges::min(own, {}, &Stay::first_s).first_s,
                  .last_s = std::ranges::max(own, {}, &Stay::last_s).last_s};
    if (series.first_s >= selector_.to_s || series.last_s < selector_.from_s) continue;
    for (const Stay& stay : own) {
      HP_CHECK(
          database_.each("SELECT labels, command FROM series WHERE id = ?", {stay.id}, [&](const Row& row) {
            if (series.labels.empty()) series.labels = decode_labels(row.bytes(0));
            if (row.bytes(1) > series.command) series.command = row.bytes(1);
            return limits_.check_time();
          }));
    }
    if (selector_.matches(series.labels)) HP_CHECK(handle(std::move(series)));
  }
  return {};
}

Result<Dictionary> Reader::load_dictionary(int64_t part) {
  // A stack takes about 3 bytes in a segment. In memory it takes 8 in a table that doubles, and 8 in the
  // copier.
  constexpr uint64_t kBytesOfStack = 16;
  HP_TRY(Dictionary dictionary,
         Dictionary::load(database_, part, [&](uint64_t segment_bytes) { return hold(3 * segment_bytes); }));
  HP_CHECK(hold(dictionary.stacks().size() * kBytesOfStack));
  return dictionary;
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
  AnswerMeter meter(limits_);
  for (Part& part : found) {
    release();
    HP_TRY(const Dictionary dictionary, load_dictionary(part.id));
    Totals totals(event);
    for (RangeReader& range : part.ranges) HP_CHECK(range.read_totals(totals));
    HP_CHECK(hold(totals.memory_bytes()));
    copier.use(dictionary);
    for (Totals::Entry entry : totals.sorted()) {
      HP_TRY(entry.stack, copier.copy(entry.stack));
      HP_CHECK(merged.add(entry));
      HP_CHECK(meter.update(recording));
    }
  }
  release();
  HP_CHECK(hold(merged.memory_bytes()));
  for (const Totals::Entry& entry : merged.sorted()) {
    append_total(recording,
                 {.weight = static_cast<int64_t>(entry.weight),
                  .stack = entry.stack,
                  .event = entry.event,
                  .state = entry.state},
                 entry.count);
    HP_CHECK(meter.update(recording));
  }
  release();
  return recording;
}

Result<Recording> Reader::totals_by_step(std::optional<Event> event, int64_t step_s) {
  HP_TRY(std::vector<Part> found, selected_parts());
  Recording recording;
  StackCopier copier(recording, found.size() > 1 ? StackCopier::Sources::several : StackCopier::Sources::one);
  AnswerMeter meter(limits_);
  for (Part& part : found) {
    std::set<int64_t> steps;
    for (RangeReader& range : part.ranges)
      HP_CHECK(range.read_sums(step_s, [&](int64_t time_s, const Sums&) { steps.insert(time_s / step_s); }));
    HP_TRY(const Dictionary dictionary, load_dictionary(part.id));
    copier.use(dictionary);
    for (const int64_t step : steps) {
      Totals totals(event);
      for (const RangeReader& range : part.ranges)
        HP_CHECK(range.within(step * step_s, (step + 1) * step_s).read_totals(totals));
      for (const Totals::Entry& entry : totals.sorted()) {
        HP_TRY(const StackId stack, copier.copy(entry.stack));
        append_total(recording,
                     {.time_ns = step * step_s * kSecond,
                      .weight = static_cast<int64_t>(entry.weight),
                      .stack = stack,
                      .event = entry.event,
                      .state = entry.state},
                     entry.count);
      }
      HP_CHECK(meter.update(recording));
    }
    release();
  }
  return recording;
}

Result<Store::Places> Reader::find_trace(uint32_t key) {
  std::string wanted;
  append_raw(wanted, key);
  HP_TRY(const std::vector<Part> found, parts());
  Store::Places places;
  for (const Part& part : found) {
    HP_CHECK(limits_.check_time());
    HP_CHECK(
        database_.each("SELECT time FROM traces WHERE part = ? AND time >= ? AND time < ? AND instr(keys, ?)",
                       {part.id, selector_.from_s, selector_.to_s, wanted}, [&](const Row& row) {
                         places.emplace(part.service, row.number(0));
                         return limits_.spend(2 * sizeof(Part) + part.service.size());
                       }));
  }
  return places;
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
    HP_TRY(const Dictionary dictionary, load_dictionary(part.id));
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
    release();
  }
  return {};
}

}  // namespace hotprobe::server::sqlite
