#include "server/clickhouse/row_binary.h"

#include <gmock/gmock.h>

#include "support/property.h"

namespace hotprobe::server::clickhouse {
namespace {

using namespace std::string_literals;
using hotprobe::testing::for_seeds;
using hotprobe::testing::Random;
using Row = std::tuple<uint8_t, int64_t, std::string, std::vector<uint32_t>>;

Result<std::vector<Row>> decode(std::string_view bytes) {
  std::vector<Row> rows;
  HP_CHECK((read_rows<uint8_t, int64_t, std::string_view, std::vector<uint32_t>>(
      bytes, [&](const auto&... columns) { rows.emplace_back(columns...); })));
  return rows;
}

std::string encode(const std::vector<Row>& rows) {
  std::string bytes;
  for (const Row& row : rows) std::apply([&](const auto&... columns) { append_row(bytes, columns...); }, row);
  return bytes;
}

std::vector<Row> random_rows(Random& random) {
  std::vector<Row> rows(1 + random.below(5));
  for (auto& [small, large, text, numbers] : rows) {
    small = static_cast<uint8_t>(random.any());
    large = static_cast<int64_t>(random.any());
    text = random.bytes(300);
    numbers.resize(random.below(200));
    for (uint32_t& number : numbers) number = static_cast<uint32_t>(random.any());
  }
  return rows;
}

TEST(RowBinary, IsWhatClickHouseWrites) {
  // SELECT toUInt8(7), toInt64(-2), 'ab', [toUInt32(1), 256] FORMAT RowBinary
  const std::string bytes = "\x07\xfe\xff\xff\xff\xff\xff\xff\xff\x02"s + "ab\x02\x01\0\0\0\0\x01\0\0"s;
  const std::vector<Row> rows{{7, -2, "ab", {1, 256}}};
  EXPECT_EQ(encode(rows), bytes);
  EXPECT_EQ(decode(bytes).value(), rows);
}

TEST(RowBinary, RowsComeBackAsTheyWereWritten) {
  for_seeds(200, [](Random& random) {
    const std::vector<Row> rows = random_rows(random);
    EXPECT_EQ(decode(encode(rows)).value(), rows);
  });
}

TEST(RowBinary, ACutInsideARowIsAnError) {
  for_seeds(200, [](Random& random) {
    std::vector<Row> rows = random_rows(random);
    const std::string all = encode(rows);
    rows.pop_back();
    const size_t whole = encode(rows).size();
    const auto decoded = decode(all.substr(0, whole + 1 + random.below(all.size() - whole - 1)));
    ASSERT_FALSE(decoded);
    EXPECT_THAT(decoded.error().message, ::testing::EndsWith(fmt::format("at byte {}", whole)));
  });
}

TEST(RowBinary, DamageGivesNoMoreThanTheInputHolds) {
  for_seeds(500, [](Random& random) {
    const std::string bytes = random.damaged(encode(random_rows(random)));
    EXPECT_LE(encode(decode(bytes).value_or(std::vector<Row>())).size(), bytes.size());
  });
}

TEST(RowBinary, AFalseLengthIsRefused) {
  std::string bytes(10, '\0');
  append_uleb128(bytes, UINT64_MAX);
  EXPECT_FALSE(decode(bytes));
}

}  // namespace
}  // namespace hotprobe::server::clickhouse
