#include "profile/statement.h"

#include <gmock/gmock.h>

#include "support/property.h"

namespace hotprobe::profile {
namespace {

TEST(Statement, KeepsItsNamesAndParameters) {
  for (
      const auto& [statement, saved] : std::to_array<std::pair<std::string_view, std::string_view>>({
          {"select  *\r\nfrom t1 -- why\n where a = 'it''s' and b > 1.5e3",
           "select * from t1 where a = ? and b > ?"},
          {"select 1 where a in (1, 2,'x') or b = $1 or c = @p0",
           "select ? where a in (?) or b = $1 or c = @p0"},
          {"select $a$ it's $a$, N'x' from [Order Lines]", "select ?, N? from [Order Lines]"},
          {R"(select "a" from "t" where "t"."a" = "u"."b")",
           R"(select "a" from "t" where "t"."a" = "u"."b")"},
          {R"(insert into "t" ("a", "b") values (@p0, "x") returning "a", "b")",
           R"(insert into "t" ("a", "b") values (@p0, ?) returning "a", "b")"},
          {R"(select count(*) as "n" from "t" where ("a" = ? or "b" in (?, ?)) and c in ($1, $2) order by "a", "b")",
           R"(select count(*) as "n" from "t" where ("a" = ? or "b" in (?)) and c in (?) order by "a", "b")"},
          {"select a #>> b from #lines", "select a #>> b from #lines"},
      })) {
    EXPECT_EQ(without_literals(statement), saved);
  }
  EXPECT_LT(without_literals(std::string(1 << 20, 'x')).size(), 4200U);
}

TEST(Statement, ShowsNoLiteralWhateverComesBeforeIt) {
  constexpr auto kParts = std::to_array<std::string_view>({"select ",
                                                           "[Owner's] ",
                                                           "# it's\n",
                                                           "/* /* */ it's */ ",
                                                           "-- it's\n",
                                                           "/* it's */",
                                                           "\"it's\" ",
                                                           "`it's` ",
                                                           "a, ",
                                                           "= 'hunter' ",
                                                           "= 'a''hunter' ",
                                                           R"(= 'a\' hunter' )",
                                                           R"(= 'a\' )",
                                                           "= E'hunter' ",
                                                           "= $$ hunter's $$ ",
                                                           "= \"hunter\" ",
                                                           "like \"hunter\" ",
                                                           "in (\"hunter\", \"hunter\") ",
                                                           R"(= "a\" hunter" )",
                                                           "= '-- hunter' ",
                                                           "= 0xhunter ",
                                                           "md5(\"hunter\") ",
                                                           "decrypt(a, \"hunter\") ",
                                                           "identified by \"hunter\" ",
                                                           "then \"hunter\" ",
                                                           "between \"hunter\" and \"hunter\" ",
                                                           "a # hunter\n",
                                                           "values (\"hunter\"), (\"hunter\") ",
                                                           "= '%hunter' "});
  testing::for_seeds(5000, [&](testing::Random& random) {
    std::string statement;
    for (uint64_t left = 1 + random.below(6); left > 0; --left)
      statement += kParts[random.below(kParts.size())];
    EXPECT_THAT(without_literals(statement), ::testing::Not(::testing::HasSubstr("hunter"))) << statement;
  });
}

}  // namespace
}  // namespace hotprobe::profile
