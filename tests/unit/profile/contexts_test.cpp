#include <gmock/gmock.h>

#include "profile/file_format.h"
#include "profile/merger.h"
#include "support/recordings.h"

namespace hotprobe::profile {
namespace {

// Two samples of one stack, in a request and in an activity of it.
Recording with_contexts(const std::string& activity) {
  testing::Script script;
  script.cpu(script.thread("main"), "A.Main", 2);
  Recording chunk = script.recording;
  chunk.contexts.insert(chunk.contexts.end(), {{"trace", "request"}, {"trace", activity, 1}});
  chunk.samples[0].context = 1;
  chunk.samples[1].context = 2;
  chunk.spans.push_back({.name = "query", .context = 2});
  return chunk;
}

TEST(Contexts, SurviveTheFileIfTheyAreConsistent) {
  const Recording chunk = with_contexts("first");
  EXPECT_EQ(decode_file(encode_file(chunk).value()).value(), chunk);
  for (const auto damage :
       {+[](Recording& r) { r.samples[0].context = 3; }, +[](Recording& r) { r.spans[0].context = 3; },
        +[](Recording& r) { r.contexts[1].parent = 1; }}) {
    Recording damaged = chunk;
    damage(damaged);
    EXPECT_FALSE(decode_file(encode_file(damaged).value()));
  }
}

TEST(Contexts, AreJoinedInATimelineAndLeftOutOfTotals) {
  Merger timeline;
  Merger totals(Merger::Keep::totals);
  for (const char* activity : {"first", "second"}) {
    timeline.add(with_contexts(activity));
    totals.add(with_contexts(activity));
  }
  const Recording& merged = timeline.merged();
  EXPECT_EQ(merged.contexts.size(), 4U);
  EXPECT_EQ(merged.samples[2].context, merged.samples[0].context);
  EXPECT_EQ(merged.contexts[merged.samples[3].context],
            (Context{"trace", "second", merged.samples[0].context}));
  EXPECT_EQ(merged.spans[1].context, merged.samples[3].context);
  EXPECT_EQ(totals.merged().contexts.size(), 1U);
  EXPECT_EQ(totals.merged().samples.size(), 1U);
}

}  // namespace
}  // namespace hotprobe::profile
