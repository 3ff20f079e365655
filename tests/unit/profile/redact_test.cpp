#include "profile/redact.h"

#include <gmock/gmock.h>

#include "support/recordings.h"

namespace hotprobe::profile {
namespace {

TEST(Redact, FoldsPathsWhereverTheyAreAndMasksCommands) {
  Recording recording{
      .processes = {{.command = "php job.php --password=hunter2"}},
      .label_sets = {{}, {{kPathLabel, "/reset/17"}}, {{kPathLabel, "/reset/18"}}, {{"status", "200"}}},
      .samples = {{.labels = 2}},
      .spans = {{.name = "GET /reset/17?token=x", .attributes = 3}, {.name = "GC pause"}}};
  EXPECT_TRUE(redact(recording));
  EXPECT_EQ(recording.processes[0].command, "php job.php --password=***");
  EXPECT_EQ(recording.label_sets,
            (std::vector<Labels>{{}, {{kPathLabel, "/reset/{id}"}}, {{"status", "200"}}}));
  EXPECT_EQ(recording.samples[0].labels, 1);
  EXPECT_EQ(recording.spans,
            (std::vector<Span>{{.name = "GET /reset/{id}", .attributes = 2}, {.name = "GC pause"}}));
}

// Else a file would count twice: once as `hotprobe upload` has redacted it, and once as the server has.
TEST(Redact, ChangesNothingASecondTime) {
  testing::for_seeds(2000, [](testing::Random& random) {
    Recording recording{.processes = {{.command = random.text_from("ab -=:/@;\"", 8) + " --token" +
                                                  random.text_from("ab -=:/@;\"", 12)}}};
    for (int i = 0; i < 5; ++i)
      recording.label_sets.push_back({{kPathLabel, random.text_from("/aB1.-{};%", 40)}});
    recording.spans.push_back({.name = "GET /" + random.text_from("/aB1.-{};%", 20)});
    redact(recording);
    const Recording once = recording;
    EXPECT_FALSE(redact(recording)) << once.processes[0].command;
    EXPECT_EQ(recording, once);
  });
}

}  // namespace
}  // namespace hotprobe::profile
