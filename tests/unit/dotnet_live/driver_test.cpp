#include "dotnet/live/driver.h"

#include <gmock/gmock.h>

namespace hotprobe::dotnet::live {
namespace {

using hotprobe::runtime::EngineChoice;
using ::testing::ElementsAre;

std::vector<std::string_view> engines_for(EngineChoice choice) {
  const auto engines = make_instance({})->engines(choice).value();
  std::vector<std::string_view> names(engines.size());
  std::ranges::transform(engines, names.begin(), &hotprobe::runtime::Engine::name);
  return names;
}

TEST(Driver, PerfStandsInForTheProbeUnlessOneIsAskedFor) {
  EXPECT_THAT(engines_for(EngineChoice::automatic), ElementsAre("probe", "perf"));
  EXPECT_THAT(engines_for(EngineChoice::probe), ElementsAre("probe"));
  EXPECT_THAT(engines_for(EngineChoice::perf), ElementsAre("perf"));
}

}  // namespace
}  // namespace hotprobe::dotnet::live
