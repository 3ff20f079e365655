#include <gtest/gtest.h>

#include <array>

#include "kube/totals.h"

namespace hotprobe::kube {
namespace {

Figures sum_of(const std::string& first, const std::string& second) {
  const std::array parts{R"({"rows":[{"name":"f",)" + first + "}]}",
                         R"({"rows":[{"name":"f",)" + second + "}]}"};
  return add_up(parts, "rows", "total_ns").value().rows.at(0).figures;
}

const std::string kEnded = R"("calls":3,"unfinished":1,"total_ns":500,"mean_ns":10,"longest_ns":15)";

TEST(CallTotalsOfPods, UnfinishedCallsAddNothingToMeanAndLongest) {
  EXPECT_EQ(
      sum_of(R"("calls":1,"unfinished":1,"total_ns":900,"mean_ns":null,"longest_ns":null)", kEnded),
      (Figures{{"calls", 4}, {"unfinished", 2}, {"total_ns", 1400}, {"mean_ns", 10}, {"longest_ns", 15}}));
}

TEST(CallTotalsOfPods, OneSampledPodMakesTheCountsUnknown) {
  EXPECT_EQ(sum_of(kEnded, R"("calls":null,"unfinished":0,"total_ns":100,"mean_ns":null,"longest_ns":null)"),
            (Figures{{"unfinished", 1}, {"total_ns", 600}}));
}

}  // namespace
}  // namespace hotprobe::kube
