#include <gtest/gtest.h>

#include "analysis/gc_totals.h"
#include "analysis/startup_steps.h"
#include "profile/builder.h"
#include "profile/runtime_spans.h"

namespace hotprobe::analysis {
namespace {

using namespace profile;

TEST(GcTotals, ABackgroundCollectionHasThePausesOfEveryChunk) {
  const Labels background{{kGcNumber, "4"}, {kGcGeneration, "2"}, {kGcReason, "induced"}};
  RecordingBuilder builder(0, "", {}, {});
  GcTotals totals(true);
  builder.add_span(0, kGcPauseSpan, 10, 20, background);
  totals.add(builder.cut(50));
  builder.add_span(0, kGcPauseSpan, 60, 90, background);
  builder.add_span(0, kGcSpan, 12, 95, background);
  builder.add_process_span(kGcPauseSpan, 100, 101);
  totals.add(builder.cut(200));
  EXPECT_EQ(totals.total().collections, 1U);
  EXPECT_EQ(totals.total().pause_ns, 41);
  EXPECT_EQ(totals.by_generation().at("gen 2").longest_ns, 30);
  EXPECT_EQ(totals.by_reason().at("unknown").pauses, 1U);
  EXPECT_EQ(totals.oldest_first().at(0).tally.pause_ns, 40);
  EXPECT_EQ(totals.pause_at_quantile(0.5), 10);
}

TEST(StartupSteps, NestedTimeCountsOnce) {
  RecordingBuilder builder(0, "", {}, {});
  const auto thread = builder.add_thread({});
  const Labels jit{{kActivity, "jit"}, {kJitCodeBytes, "8"}};
  builder.add_span(thread, "Inner", 20, 30, jit);
  builder.add_span(thread, "Outer", 10, 50, jit);
  builder.add_span(thread, "Inner", 60, 65, jit);
  StartupSteps startup;
  startup.add(builder.cut(100));
  const std::vector<const Step*> steps = startup.in_order();
  ASSERT_EQ(steps.size(), 2U);
  EXPECT_EQ(steps[0]->name, "Outer");
  EXPECT_EQ(steps[0]->time_ns, 30);
  EXPECT_EQ(steps[1]->code_bytes, 16U);
  EXPECT_EQ(startup.total(StepKind::jit).time_ns, 45);
}

}  // namespace
}  // namespace hotprobe::analysis
