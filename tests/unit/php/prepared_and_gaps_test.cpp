#include <gmock/gmock.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "php/work_log.h"
#include "support/prepared_search.h"
#include "support/property.h"

namespace hotprobe::php {
namespace {

TEST(PreparedSearch, StaysInsideAnyInstructions) {
  using wire::php::Instruction;
  // $statement = $database->prepare("select"); $statement->execute();
  std::string sound;
  for (const Instruction& op :
       {Instruction{.first = 1, .extended = 1, .code = 112, .first_kind = 8, .second_kind = 1},
        Instruction{.first = 1, .code = 116, .first_kind = 1},
        Instruction{.result = 7, .code = 60, .result_kind = 4},
        Instruction{.first = 4, .second = 7, .code = 22, .first_kind = 8, .second_kind = 4},
        Instruction{.first = 4, .second = 1, .code = 112, .first_kind = 8, .second_kind = 1},
        Instruction{.code = 60}})
    append_raw(sound, op);
  EXPECT_EQ(hotprobe::testing::search_prepared(sound), "select 1");
  hotprobe::testing::for_seeds(5000, [&](hotprobe::testing::Random& random) {
    EXPECT_THAT(hotprobe::testing::search_prepared(random.damaged(sound)), ::testing::AnyOf("", "select 1"));
  });
}

TEST(LookGaps, AStallHidesWhatIsShorterThanIt) {
  LookGaps gaps;
  for (int look = 0; look < 900; ++look) gaps.add(kMillisecond);
  EXPECT_EQ(gaps.chance_to_meet(10 * kMillisecond), 1);
  gaps.add(100 * kMillisecond);
  EXPECT_DOUBLE_EQ(gaps.chance_to_meet(10 * kMillisecond), 0.91);
  EXPECT_EQ(gaps.chance_to_meet(kSecond), 1);
}

}  // namespace
}  // namespace hotprobe::php
