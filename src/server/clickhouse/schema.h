// The tables. Their SQL is what both ClickHouse 18.16 and current versions accept.
#pragma once

#include <array>

#include "server/clickhouse/address.h"

namespace hotprobe::server::clickhouse {

// Every table is partitioned by UTC day and the day of a service needs no other rows, so that is what
// retention drops. A row that is written twice is harmless in each of them.
struct Table {
  std::string_view name;  // ends in the version of its layout
  std::string_view columns;
  std::string_view order;
  std::string_view version_column;  // of equal keys, the row with the greatest one stays; else any
  std::string_view shard_key;
  std::string_view row_size;  // in proportion to what a row takes on the disk
  int rows_per_granule = 8192;
};

// A profile is one row, so it is stored whole or not at all. Its copies share their key and their shard, and
// FINAL reads only one. The four arrays are its totals, and the blob refers to stacks by their place in them.
inline constexpr Table kProfiles{
    .name = "profiles_v1",
    .columns =
        "day UInt32, service UInt64, hour UInt32, series UInt64, time Int64, id_high UInt64, id_low UInt64, "
        "profiles Int64, duration Int64, sample_rows Int64, lost Int64, partial Int64, cpu Int64, wall "
        "Int64, "
        "alloc Int64, lock_wait Int64, exceptions Int64, stacks Array(UInt64), kinds Array(UInt8), "
        "weights Array(Int64), counts Array(Int64), processes UInt64, timeline String",
    .order = "service, hour, series, time, id_high, id_low",
    .shard_key = "series",
    .row_size = "length(kinds) * 16 + length(timeline) + 64",
    .rows_per_granule = 256};

// Merging leaves two rows a day: the earliest time with edge 0, and the latest with edge 1.
inline constexpr Table kSeries{
    .name = "series_v1",
    .columns =
        "day UInt32, service UInt64, series UInt64, command_id UInt64, edge UInt8, "
        "priority UInt64, time Int64, name String, labels String, command String",
    .order = "service, series, command_id, edge",
    .version_column = "priority",
    .shard_key = "series",
    .row_size = "length(labels) + length(command) + 64"};

// A stack is the stack `caller` and then up to kSegmentFrames frames, root first. The empty stack is 0.
inline constexpr Table kStacks{
    .name = "stacks_v1",
    .columns = "day UInt32, service UInt64, id UInt64, caller UInt64, frames Array(UInt64)",
    .order = "service, id",
    .shard_key = "id",
    .row_size = "length(frames) + 8",
    .rows_per_granule = 1024};
// Whole stacks would let a small upload of deep ones grow a thousandfold; single frames would need a query
// for each level.
constexpr uint32_t kSegmentFrames = 64;

// Frames, and lists of processes.
inline constexpr Table kTexts{.name = "texts_v1",
                              .columns = "day UInt32, service UInt64, id UInt64, bytes String",
                              .order = "service, id",
                              .shard_key = "id",
                              .row_size = "length(bytes) + 16",
                              .rows_per_granule = 1024};

// The keys of the trace ids in a profile.
inline constexpr Table kTraces{.name = "traces_v1",
                               .columns =
                                   "day UInt32, service UInt64, series UInt64, time Int64, id_high UInt64, "
                                   "name String, keys Array(UInt32)",
                               .order = "service, series, time, id_high",
                               .shard_key = "series",
                               .row_size = "length(keys) * 4 + 32"};

// The totals of a service for 1 or 24 `hours`, with the fingerprint of the profiles that they were made from.
// Only while those are the same do they count.
inline constexpr Table kRollups{
    .name = "rollups_v1",
    .columns =
        "day UInt32, service UInt64, hours UInt32, hour UInt32, made Int64, fingerprint UInt64, "
        "stacks Array(UInt64), kinds Array(UInt8), weights Array(Int64), counts Array(Int64)",
    .order = "service, hours, hour",
    .version_column = "made",
    .shard_key = "service",
    .row_size = "length(kinds) * 16 + 32",
    .rows_per_granule = 1};

// Sign-outs, by the day on which their cookies expire. Their service is 0.
inline constexpr Table kSessions{.name = "sessions_v1",
                                 .columns = "day UInt32, service UInt64, id UInt64",
                                 .order = "id",
                                 .shard_key = "id",
                                 .row_size = "16"};

// Each comes before those that it refers to.
inline constexpr std::array kTables{&kProfiles, &kRollups, &kTraces, &kSeries, &kStacks, &kTexts, &kSessions};

constexpr int64_t kHourSeconds = 3600;
constexpr int64_t kDaySeconds = 24 * kHourSeconds;
uint32_t hour_of(int64_t time_s);
uint32_t day_of(int64_t time_s);

// A column of `kinds`.
constexpr uint8_t kStatesPerEvent = 16;

// Makes a row of each of the totals in a row of kProfiles or kRollups.
constexpr std::string_view kEachTotal =
    "ARRAY JOIN stacks AS stack, kinds AS kind, weights AS weight, counts AS looks";
// ClickHouse's sums wrap around; those of a store stop at the greatest value.
std::string saturating_sum(std::string_view column);

// What holds a node's own rows; and what statements read and write, which in a cluster spans the shards.
std::string local_name(const Address& address, const Table& table);
std::string shared_name(const Address& address, const Table& table);

// For one node. They change nothing that exists.
std::vector<std::string> create_statements(const Address& address, bool modern);

}  // namespace hotprobe::server::clickhouse
