#include <gmock/gmock.h>

#include "imports.h"

namespace hotprobe::formats {
namespace {

// The engine of what was read, or the error.
std::string outcome_with(Importers importers, std::string_view bytes) {
  std::string engine;
  const Result<> read = decode_profile(bytes, importers, [&](const profile::Recording& chunk) -> Result<> {
    engine = chunk.engine;
    return {};
  });
  return read ? engine : read.error().message;
}

TEST(Importers, AnotherRuntimeIsOneMoreEntry) {
  std::vector table(2, dotnet::import::importer());
  table[1].extension = ".toy";
  table[1].recognizes = [](std::string_view start) { return start.starts_with("TOY"); };
  table[1].decode = [](std::string_view /*bytes*/, const ChunkHandler& handle) {
    return handle({.engine = "toy"});
  };
  EXPECT_EQ(outcome_with(table, "TOY 1"), "toy");
  EXPECT_THAT(outcome_with({}, "TOY 1"), ::testing::StartsWith("folded"));
  EXPECT_THAT(outcome_with(table, "{}"), ::testing::HasSubstr("reads .hotprobe, .nettrace, .toy, pprof"));
  EXPECT_THAT(outcome_with({}, "{}"), ::testing::HasSubstr("reads .hotprobe, pprof"));
}

}  // namespace
}  // namespace hotprobe::formats
