#include "server/sqlite/schema.h"

#include <array>
#include <utility>

namespace hotprobe::server::sqlite {
namespace {

constexpr int64_t kApplicationId = 0x48505242;  // "HPRB"

// A released step is never changed: add another.
constexpr std::array kMigrations{R"sql(
-- One UTC day of one service in one namespace and version. Everything else belongs to a part, so its
-- dictionaries are freed with its last profile.
CREATE TABLE parts (id INTEGER PRIMARY KEY AUTOINCREMENT, service BLOB NOT NULL, day INTEGER NOT NULL,
                    cohort BLOB NOT NULL);
CREATE INDEX parts_by_service ON parts (service, day, cohort);
CREATE INDEX parts_by_day ON parts (day);

-- What a part's dictionary of frames and stacks has grown by, in order. Loose ones are joined in time.
CREATE TABLE segments (id INTEGER PRIMARY KEY, part INTEGER NOT NULL, loose INTEGER NOT NULL,
                       data BLOB NOT NULL);
CREATE INDEX segments_by_part ON segments (part);

CREATE TABLE process_lists (id INTEGER PRIMARY KEY, part INTEGER NOT NULL, digest BLOB NOT NULL,
                            data BLOB NOT NULL, UNIQUE (part, digest));

CREATE TABLE series (id INTEGER PRIMARY KEY AUTOINCREMENT, part INTEGER NOT NULL, digest BLOB NOT NULL,
                     first INTEGER NOT NULL, last INTEGER NOT NULL, labels BLOB NOT NULL,
                     command BLOB NOT NULL, UNIQUE (part, digest));

CREATE TABLE profiles (id INTEGER PRIMARY KEY, part INTEGER NOT NULL, series INTEGER NOT NULL,
                       time INTEGER NOT NULL, digest BLOB NOT NULL UNIQUE, process_list INTEGER NOT NULL,
                       sums BLOB NOT NULL, timeline BLOB NOT NULL);
CREATE INDEX profiles_by_part ON profiles (part, time);
CREATE INDEX profiles_by_series ON profiles (series, time);

-- Series 0 is the whole part. Without sums a roll-up is stale, and is built once it is due. It has totals only
-- where they save enough reading.
CREATE TABLE rollups (id INTEGER PRIMARY KEY, part INTEGER NOT NULL, series INTEGER NOT NULL,
                      level INTEGER NOT NULL, start INTEGER NOT NULL, due INTEGER NOT NULL, sums BLOB,
                      totals BLOB, UNIQUE (part, series, level, start));
CREATE INDEX stale_rollups ON rollups (level, due) WHERE sums IS NULL;

-- Written to after a failure, to learn whether there is room again.
CREATE TABLE probe (filler BLOB);
)sql",
                                 R"sql(
-- About what a part takes, by which --max-size finds the largest service. A profile and a series also pay for
-- their indexes and roll-ups. It is NULL for a part of version 1, until that is first needed.
ALTER TABLE parts ADD COLUMN bytes INTEGER;

CREATE TRIGGER profile_added AFTER INSERT ON profiles BEGIN
  UPDATE parts SET bytes = bytes + length(NEW.timeline) + 160 WHERE id = NEW.part; END;
CREATE TRIGGER profile_removed AFTER DELETE ON profiles BEGIN
  UPDATE parts SET bytes = bytes - length(OLD.timeline) - 160 WHERE id = OLD.part; END;
CREATE TRIGGER series_added AFTER INSERT ON series BEGIN
  UPDATE parts SET bytes = bytes + length(NEW.labels) + length(NEW.command) + 400 WHERE id = NEW.part; END;
CREATE TRIGGER series_removed AFTER DELETE ON series BEGIN
  UPDATE parts SET bytes = bytes - length(OLD.labels) - length(OLD.command) - 400 WHERE id = OLD.part; END;
CREATE TRIGGER command_changed AFTER UPDATE OF command ON series WHEN NEW.command IS NOT OLD.command BEGIN
  UPDATE parts SET bytes = bytes + length(NEW.command) - length(OLD.command) WHERE id = NEW.part; END;
CREATE TRIGGER segment_added AFTER INSERT ON segments BEGIN
  UPDATE parts SET bytes = bytes + length(NEW.data) WHERE id = NEW.part; END;
CREATE TRIGGER segment_removed AFTER DELETE ON segments BEGIN
  UPDATE parts SET bytes = bytes - length(OLD.data) WHERE id = OLD.part; END;
CREATE TRIGGER process_list_added AFTER INSERT ON process_lists BEGIN
  UPDATE parts SET bytes = bytes + length(NEW.data) WHERE id = NEW.part; END;
CREATE TRIGGER totals_changed AFTER UPDATE OF totals ON rollups WHEN NEW.totals IS NOT OLD.totals BEGIN
  UPDATE parts SET bytes = bytes + ifnull(length(NEW.totals), 0) - ifnull(length(OLD.totals), 0)
  WHERE id = NEW.part; END;
)sql",
                                 R"sql(
-- The keys of a profile's trace ids, four bytes each. They lie apart, so that a search reads no timeline.
CREATE TABLE traces (profile INTEGER PRIMARY KEY, part INTEGER NOT NULL, time INTEGER NOT NULL, keys BLOB NOT NULL);
CREATE INDEX traces_by_part ON traces (part, time);
CREATE TRIGGER traces_follow_profile AFTER DELETE ON profiles BEGIN
  DELETE FROM traces WHERE profile = OLD.id; END;
CREATE TRIGGER traces_added AFTER INSERT ON traces BEGIN
  UPDATE parts SET bytes = bytes + length(NEW.keys) WHERE id = NEW.part; END;
CREATE TRIGGER traces_removed AFTER DELETE ON traces BEGIN
  UPDATE parts SET bytes = bytes - length(OLD.keys) WHERE id = OLD.part; END;

CREATE TABLE ended_sessions (id INTEGER PRIMARY KEY, expiry INTEGER NOT NULL);
)sql"};

}  // namespace

std::span<const char* const> migrations() {
  return kMigrations;
}

Result<> measure_part(Database& database, int64_t part) {
  return database.run(
      "UPDATE parts SET bytes = (SELECT total(length(timeline) + 160) FROM profiles WHERE part = ?1) + "
      "(SELECT total(length(labels) + length(command) + 400) FROM series WHERE part = ?1) + "
      "(SELECT total(length(data)) FROM segments WHERE part = ?1) + "
      "(SELECT total(length(data)) FROM process_lists WHERE part = ?1) + "
      "(SELECT total(length(keys)) FROM traces WHERE part = ?1) + "
      "(SELECT total(length(totals)) FROM rollups WHERE part = ?1) WHERE id = ?1",
      {part});
}

Result<> migrate(Database& database, std::span<const char* const> steps) {
  return database.transaction([&]() -> Result<> {
    HP_TRY(const auto application, database.number("PRAGMA application_id"));
    HP_TRY(const auto tables, database.number("SELECT count(*) FROM sqlite_schema"));
    if (application != kApplicationId && tables != 0) return fail("it is the database of another program");
    HP_TRY(const auto version, database.number("PRAGMA user_version"));
    const auto done = static_cast<uint32_t>(version.value_or(0));
    if (done > steps.size()) {
      return fail_with_fix(
          fmt::format("it has schema version {}, and this hotprobe knows up to {}", done, steps.size()),
          "use a newer hotprobe, or another --data folder");
    }
    if (done == steps.size()) return {};
    for (const char* step : steps.subspan(done)) HP_CHECK(database.script(step));
    return database.script(
        fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, steps.size()));
  });
}

}  // namespace hotprobe::server::sqlite
