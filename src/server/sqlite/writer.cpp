#include "server/sqlite/writer.h"

#include <algorithm>
#include <set>

#include "server/packing.h"
#include "server/sqlite/schema.h"
#include "server/timeline_codec.h"

namespace hotprobe::server::sqlite {
namespace {

constexpr size_t kDictionaryMemoryBytes = 160 << 20;
constexpr int64_t kIdleDictionaryS = 300;
constexpr int64_t kRemovedAtOnce = 64;
constexpr uint64_t kRemovedByRequest = 2000;  // in one transaction

// These are the commonest filters. A filter that takes all series of a part is answered by its own roll-ups.
std::string cohort_of(const profile::Labels& labels) {
  profile::Labels cohort;
  for (const char* name : {"namespace", "version"}) {
    if (const auto found = labels.find(name); found != labels.end()) cohort.insert(*found);
  }
  return encode_labels(cohort);
}

struct OldestPart {
  int64_t id = 0;
  int64_t first_s = 0;
  std::string service;
};

Result<std::optional<OldestPart>> find_part(Database& database, const char* sql) {
  std::optional<OldestPart> part;
  HP_CHECK(database.each(sql, {}, [&](const Row& row) -> Result<> {
    part = {row.number(0), row.number(1), std::string(row.bytes(2))};
    return {};
  }));
  return part;
}

Result<std::optional<OldestPart>> oldest_of_all(Database& database) {
  return find_part(
      database,
      "SELECT id, (SELECT min(time) FROM profiles WHERE part = parts.id) AS first, service FROM parts "
      "WHERE day = (SELECT min(day) FROM parts) ORDER BY first LIMIT 1");
}

Result<std::optional<OldestPart>> oldest_of_largest_service(Database& database) {
  return find_part(
      database,
      "SELECT id, (SELECT min(time) FROM profiles WHERE part = parts.id) AS first, service FROM parts "
      "WHERE (service, day) = (SELECT service, min(day) FROM parts GROUP BY service "
      "ORDER BY sum(bytes) DESC LIMIT 1) ORDER BY first, id LIMIT 1");
}

}  // namespace

Result<uint64_t> used_bytes(Database& database) {
  HP_TRY(const auto bytes,
         database.number("SELECT (page_count - freelist_count) * page_size "
                         "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"));
  return bytes.value_or(0);
}

Result<bool> Writer::add(const Profile& profile, int64_t now_s) {
  HP_TRY(const auto known, database_.number("SELECT 1 FROM profiles WHERE digest IN (?, ?)",
                                            {bytes_of(profile.id), bytes_of(profile.former_id)}));
  if (known) return false;
  HP_TRY(const int64_t part, part_for(profile, now_s));
  HP_TRY(const int64_t series, series_for(part, profile));
  HP_TRY(const int64_t process_list, process_list_for(part, profile));
  HP_TRY(const auto stack_ids, dictionaries_.at(part).writer.add(database_, profile.recording));
  HP_TRY(const std::string timeline, encode_timeline(profile.recording, stack_ids));
  HP_TRY(const int64_t id,
         database_.insert(
             "INSERT INTO profiles (part, series, time, digest, process_list, sums, timeline) VALUES "
             "(?, ?, ?, ?, ?, ?, ?)",
             {part, series, profile.time_s, bytes_of(profile.id), process_list, encode_sums(profile.sums),
              timeline}));
  if (!profile.trace_keys.empty()) {
    std::string keys;
    for (const uint32_t key : profile.trace_keys) append_raw(keys, key);
    HP_CHECK(database_.run("INSERT INTO traces VALUES (?, ?, ?, ?)", {id, part, profile.time_s, keys}));
  }
  HP_CHECK(mark_stale(database_, {part, series}, profile.time_s, Change::added, now_s));
  return true;
}

// Its dictionary is open afterwards.
Result<int64_t> Writer::part_for(const Profile& profile, int64_t now_s) {
  const int64_t day = profile.time_s / kDayS;
  const std::string cohort = cohort_of(profile.labels);
  HP_TRY(const auto latest,
         database_.number("SELECT max(id) FROM parts WHERE service = ? AND day = ? AND cohort = ?",
                          {profile.service, day, cohort}));
  if (latest) {
    HP_CHECK(open_dictionary(*latest, now_s));
    const DictionaryWriter& dictionary = dictionaries_.at(*latest).writer;
    // It is freed only with its last profile, so one that filled the store would take the newest along.
    const bool crowds_store = max_bytes_ > 0 && dictionary.stored_bytes() > max_bytes_ / 2;
    if (!dictionary.is_full() && !crowds_store) return *latest;
    dictionaries_.erase(*latest);
  }
  HP_TRY(const int64_t part,
         database_.insert("INSERT INTO parts (service, day, cohort, bytes) VALUES (?, ?, ?, 0)",
                          {profile.service, day, cohort}));
  HP_CHECK(open_dictionary(part, now_s));
  return part;
}

Result<> Writer::open_dictionary(int64_t part, int64_t now_s) {
  if (!dictionaries_.contains(part)) {
    trim_dictionaries(now_s);
    HP_TRY(DictionaryWriter writer, DictionaryWriter::load(database_, part));
    dictionaries_.emplace(part, OpenDictionary{std::move(writer)});
  }
  dictionaries_.at(part).used_s = now_s;
  return {};
}

void Writer::trim_dictionaries(int64_t now_s) {
  std::erase_if(dictionaries_,
                [&](const auto& open) { return open.second.used_s < now_s - kIdleDictionaryS; });
  size_t bytes = 0;
  for (const auto& [part, open] : dictionaries_) bytes += open.writer.memory_bytes();
  while (bytes > kDictionaryMemoryBytes) {
    const auto oldest =
        std::ranges::min_element(dictionaries_, {}, [](const auto& open) { return open.second.used_s; });
    bytes -= oldest->second.writer.memory_bytes();
    dictionaries_.erase(oldest);
  }
}

Result<int64_t> Writer::series_for(int64_t part, const Profile& profile) {
  const std::string_view digest = bytes_of(profile.series_id);
  HP_TRY(const auto known,
         database_.number("SELECT id FROM series WHERE part = ? AND digest = ?", {part, digest}));
  if (!known) {
    return database_.insert(
        "INSERT INTO series (part, digest, first, last, labels, command) VALUES (?1, ?2, ?3, ?3, ?4, ?5)",
        {part, digest, profile.time_s, encode_labels(profile.labels), profile.command});
  }
  HP_CHECK(
      database_.run("UPDATE series SET first = min(first, ?1), last = max(last, ?1), command = max(command, "
                    "?2) WHERE id = ?3",
                    {profile.time_s, profile.command, *known}));
  return *known;
}

Result<int64_t> Writer::process_list_for(int64_t part, const Profile& profile) {
  HP_TRY(const std::string bytes, encode_processes(profile.recording.processes));
  const Digest digest = digest_of({bytes});
  HP_TRY(const auto known, database_.number("SELECT id FROM process_lists WHERE part = ? AND digest = ?",
                                            {part, bytes_of(digest)}));
  if (known) return *known;
  HP_TRY(const std::string blob, pack_columns({&bytes, 1}));
  return database_.insert("INSERT INTO process_lists (part, digest, data) VALUES (?, ?, ?)",
                          {part, bytes_of(digest), blob});
}

Result<bool> Writer::apply_retention(const Retention& retention, int64_t now_s,
                                     std::vector<Removal>& removals) {
  max_bytes_ = retention.max_bytes;
  const auto remove = [&](Drop reason, const OldestPart& part, int64_t before_s) -> Result<bool> {
    HP_TRY(const uint64_t profiles, remove_from({part.id}, INT64_MIN, before_s, now_s));
    removals.push_back({reason, part.service, profiles});
    return true;
  };
  if (retention.keep_from_s > 0) {
    HP_TRY(const auto part, oldest_of_all(database_));
    if (part && part->first_s < retention.keep_from_s) return remove(Drop::age, *part, retention.keep_from_s);
  }
  HP_TRY(const uint64_t bytes, used_bytes(database_));
  if (retention.max_bytes == 0 || bytes <= retention.max_bytes) return false;

  HP_TRY(const auto unmeasured, database_.number("SELECT id FROM parts WHERE bytes IS NULL LIMIT 1"));
  if (unmeasured) {
    HP_CHECK(measure_part(database_, *unmeasured));
    return true;
  }
  HP_TRY(const auto part, oldest_of_largest_service(database_));
  if (!part) return false;
  // At most 10 minutes at once: the service's other parts may have older profiles than the rest of this one.
  return remove(Drop::size, *part, part->first_s + 600);
}

Result<uint64_t> Writer::remove_some(const Selector& selector, int64_t now_s) {
  std::vector<Scope> selected;
  HP_CHECK(
      database_.each("SELECT part, series.id, labels FROM parts JOIN series ON part = parts.id "
                     "WHERE service = ? AND day BETWEEN ? AND ? AND first < ? AND last >= ?",
                     {selector.service.value_or(""), selector.from_s / kDayS, (selector.to_s - 1) / kDayS,
                      selector.to_s, selector.from_s},
                     [&](const Row& row) -> Result<> {
                       if (selector.matches(decode_labels(row.bytes(2))))
                         selected.push_back({row.number(0), row.number(1)});
                       return {};
                     }));
  uint64_t count = 0;
  for (const Scope scope : selected) {
    if (count >= kRemovedByRequest) break;
    HP_TRY(const uint64_t removed, remove_from(scope, selector.from_s, selector.to_s, now_s));
    count += removed;
  }
  return count;
}

Result<uint64_t> Writer::remove_from(Scope scope, int64_t from_s, int64_t before_s, int64_t now_s) {
  const int64_t part = scope.part;
  const bool whole = scope.series == kWholePart;
  std::set<std::pair<int64_t, int64_t>> removed;
  uint64_t count = 0;
  HP_CHECK(database_.each(whole ? "DELETE FROM profiles WHERE id IN (SELECT id FROM profiles WHERE part = ? "
                                  "AND time >= ? AND time < ? "
                                  "ORDER BY time LIMIT ?) RETURNING series, time"
                                : "DELETE FROM profiles WHERE id IN (SELECT id FROM profiles WHERE series = "
                                  "? AND time >= ? AND time < ? "
                                  "ORDER BY time LIMIT ?) RETURNING series, time",
                          {whole ? part : scope.series, from_s, before_s, kRemovedAtOnce},
                          [&](const Row& row) -> Result<> {
                            removed.emplace(row.number(0), row.number(1));
                            ++count;
                            return {};
                          }));
  HP_TRY(const auto left, database_.number("SELECT 1 FROM profiles WHERE part = ? LIMIT 1", {part}));
  if (!left) {
    HP_CHECK(remove_part(part));
    return count;
  }

  for (const auto& [series, time_s] : removed) {
    HP_CHECK(mark_stale(database_, {part, series}, time_s, Change::removed, now_s));
    HP_TRY(const auto first_s, database_.number("SELECT min(time) FROM profiles WHERE series = ?", {series}));
    HP_CHECK(first_s ? database_.run("UPDATE series SET first = ?1, last = (SELECT max(time) FROM profiles "
                                     "WHERE series = ?2) WHERE id = ?2",
                                     {*first_s, series})
                     : database_.run("DELETE FROM series WHERE id = ?", {series}));
  }
  return count;
}

Result<> Writer::remove_part(int64_t part) {
  dictionaries_.erase(part);
  for (const char* sql : {"DELETE FROM rollups WHERE part = ?", "DELETE FROM series WHERE part = ?",
                          "DELETE FROM process_lists WHERE part = ?", "DELETE FROM segments WHERE part = ?",
                          "DELETE FROM parts WHERE id = ?"}) {
    HP_CHECK(database_.run(sql, {part}));
  }
  return {};
}

}  // namespace hotprobe::server::sqlite
