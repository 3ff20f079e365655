#include "analysis/excerpt.h"

#include <gmock/gmock.h>

#include "analysis/callers.h"
#include "analysis/summary.h"
#include "profile/own_code.h"
#include "support/recordings.h"
#include "support/runtime_tables.h"

namespace hotprobe::analysis {
namespace {

using namespace profile;
using ::testing::ElementsAre;
using testing::Script;

Summary whole_summary_of(const Recording& recording) {
  Summary summary(testing::frame_rules());
  summary.add(recording);
  return summary;
}

TEST(Excerpt, AStayEndsWhereAnotherRequestWasLeftOut) {
  Script script;
  script.recording.label_sets.push_back({{kPathLabel, "/checkout"}});
  const ThreadIndex worker = script.thread("worker");
  for (int request = 0; request < 10; ++request) {
    script.wall(worker, "Shop.Main;Shop.Pay", 2);
    script.recording.samples.back().labels = 1;
    script.wall(worker, "Shop.Main;Shop.Browse", 3);
  }
  ASSERT_TRUE(keep_labelled(script.recording, [](const Labels& labels) { return !labels.empty(); }));
  const Summary summary = whole_summary_of(script.recording);
  const HotStack top = summary.stacks(Event::wall, false).at(0);
  EXPECT_EQ(top.stays, 10);
  EXPECT_EQ(top.longest_ns, 2 * Script::kWallPeriodNs);
  EXPECT_EQ(summary.total(Event::wall), (Tally{20 * Script::kWallPeriodNs, 20}));
  EXPECT_EQ(summary.methods(Event::wall).size(), 2);
}

TEST(Excerpt, TwoStretchesAddUpToTheWhole) {
  testing::for_seeds(100, [](testing::Random& random) {
    const Recording whole = testing::random_recording(random);
    const int64_t middle_ns =
        whole.start_ns + static_cast<int64_t>(random.below(whole.end_ns - whole.start_ns));
    Summary parts(testing::frame_rules());
    for (const auto& [from_ns, to_ns] : {std::pair{0L, middle_ns}, {middle_ns, INT64_MAX}}) {
      Recording part = whole;
      if (!crop(part, from_ns, to_ns)) continue;
      EXPECT_TRUE(part.start_ns >= from_ns && part.end_ns <= to_ns);
      parts.add(part);
    }
    for (const Event event : {Event::cpu, Event::wall})
      EXPECT_EQ(parts.total(event).weight, whole_summary_of(whole).total(event).weight);
  });
}

TEST(Excerpt, HasTheWallTimeThatLiesBeforeAChunksStart) {
  Script script;
  script.wall(script.thread("worker"), "Shop.Main;Shop.Pay", 10);
  Recording& late = script.recording;
  const int64_t first_ns = late.samples.front().time_ns;
  late.start_ns = first_ns + 4 * Script::kWallPeriodNs;
  late.end_ns = first_ns + 10 * Script::kWallPeriodNs;
  Recording before = late, after = late;
  ASSERT_TRUE(crop(before, 0, first_ns + 3 * Script::kWallPeriodNs));
  ASSERT_TRUE(crop(after, first_ns + 3 * Script::kWallPeriodNs, INT64_MAX));
  EXPECT_EQ(before.start_ns, before.end_ns);
  EXPECT_EQ(whole_summary_of(before).total(Event::wall).weight, 3 * Script::kWallPeriodNs);
  EXPECT_EQ(whole_summary_of(after).total(Event::wall).weight, 7 * Script::kWallPeriodNs);
}

TEST(Callers, CountRecursionOnceAndPutTheHeaviestFirst) {
  Script script;
  const ThreadIndex thread = script.thread("t");
  script.cpu(thread, "A.Main;A.Rare;A.Sort", 1);
  script.cpu(thread, "A.Main;A.Often;A.Sort;A.Sort;A.Compare", 7);
  script.cpu(thread, "A.Main;A.Other", 5);
  CallTree tree(testing::frame_rules());
  const std::vector<StackId> nodes = tree.add(script.recording);
  NodeTallies tallies(tree.nodes().size());
  for (const Sample& sample : script.recording.samples) tallies[nodes[sample.stack]] += {sample.weight, 1};
  const auto rows_of = [&](double least_share) {
    std::vector<std::string> rows;
    for (const Caller& row : callers_of(tree, tallies, methods_named(tree, "sort"), least_share))
      rows.push_back(fmt::format("{} {} {}", row.depth, tree.frames()[row.frame].name(), row.tally.samples));
    return rows;
  };
  EXPECT_THAT(rows_of(0), ElementsAre("0 A.Sort 8", "1 A.Often 7", "2 A.Main 7", "1 A.Rare 1", "2 A.Main 1"));
  EXPECT_EQ(rows_of(0.2).size(), 3);
}

TEST(YourCode, GoesByTheOwnerAndElseByTheName) {
  Script script;
  script.cpu(script.thread("t"), "Shop.Pay;Npgsql.Read;System.Copy", 4);
  const auto charged = [&] {
    std::string names;
    for (const HotMethod& method : whole_summary_of(script.recording).methods(Event::cpu))
      names += method.as_user_leaf.weight > 0 ? method.frame.name() : "";
    return names;
  };
  EXPECT_EQ(charged(), "Npgsql.Read");
  script.recording.frames[1].owner = Owner::library;
  EXPECT_EQ(charged(), "Shop.Pay");
  EXPECT_TRUE(claim_own_code(script.recording.frames, std::vector<std::string>{"nothing", "system.c"}));
  EXPECT_EQ(charged(), "System.Copy");
  EXPECT_FALSE(claim_own_code(script.recording.frames, std::vector<std::string>{"Pay"}));
  EXPECT_EQ(charged(), "");
}

TEST(YourCode, IsNamedByADiagnosisAndAPackageOnlyWhereThereIsNone) {
  const auto blamed = [](std::string_view caller) {
    Script script;
    for (int i = 0; i < 5; ++i)
      script.wall(script.thread("t"), fmt::format("{};Npgsql.Rent;System.Threading.Monitor.Enter", caller),
                  50);
    script.recording.frames[1].owner = Owner::library;
    return whole_summary_of(script.recording).findings().at(0).site.method;
  };
  EXPECT_EQ(blamed("Shop.Pay"), "Shop.Pay");
  EXPECT_EQ(blamed("System.GC.RunFinalizers"), "Npgsql.Rent");
}

}  // namespace
}  // namespace hotprobe::analysis
