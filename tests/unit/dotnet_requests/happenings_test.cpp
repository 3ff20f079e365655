#include <gmock/gmock.h>

#include "support/diagnostic_events.h"
#include "support/property.h"

namespace hotprobe::dotnet::requests {
namespace {

TEST(Happenings, AStatementLosesItsLiteralsAndIsToldOnce) {
  const auto query = testing::read_diagnostic(
      "Npgsql", "shop",
      {{"Ticks", "20"},
       {"Status", "Error"},
       {"Tags", "[db.user, ann],[db.statement, select a[1],[b] from t where c = 'x']"}});
  ASSERT_TRUE(query);
  EXPECT_EQ(std::tie(query->name, query->duration_ns, query->status),
            std::tuple("select a[?],[b] from t where c = ?", 2000, "failed"));
  EXPECT_FALSE(testing::read_diagnostic("Microsoft.EntityFrameworkCore", "CommandExecuted",
                                        {{"Sql", "select a"}, {"Client", "Npgsql.NpgsqlCommand"}}));
}

TEST(Happenings, PairsComeBackAsTheyWereJoined) {
  testing::for_seeds(3000, [](testing::Random& random) {
    std::vector<std::pair<std::string, std::string>> pairs(1 + random.below(5));
    std::string joined;
    for (auto& [key, value] : pairs) {
      key = 'k' + random.text_from("a._", 4);
      value = random.text_from("a[],", 8);
      joined += fmt::format("{}[{}, {}]", joined.empty() ? "" : ",", key, value);
    }
    EXPECT_EQ(split_pairs(joined), pairs) << joined;
  });
}

}  // namespace
}  // namespace hotprobe::dotnet::requests
