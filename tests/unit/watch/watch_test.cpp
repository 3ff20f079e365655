#include <gmock/gmock.h>

#include <cmath>
#include <fstream>

#include "profile/marks.h"
#include "support/recordings.h"
#include "watch/chunk_ring.h"
#include "watch/event_folder.h"
#include "watch/triggers.h"

namespace hotprobe::watch {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::Script;

Rule rule_of(std::string_view text) {
  return parse_rules(text).value().at(0);
}

TEST(Rules, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(rule_of(" CPU >= 80 % ").level, 0.8);
  EXPECT_TRUE(rule_of("cpu:80%").is_share);
  EXPECT_EQ(rule_of("cpu>1.5").level, 1.5);
  EXPECT_EQ(rule_of("rss>1GiB").level, 1 << 30);
  EXPECT_EQ(rule_of("gc-pause>200ms").level, 2e8);
  EXPECT_EQ(rule_of("method=Cart::add").pattern, "Cart::add");
  EXPECT_EQ(rule_of("Finding=Deadlock").pattern, "deadlock");
  EXPECT_EQ(parse_rules("exit,\r\n, default").value().size(), 8U);
}

TEST(Rules, AnAmbiguousOneIsRefusedWithAnExample) {
  for (const char* text :
       {"cpu", "cpu>150%", "cpu<1", "memory>500", "request>2", "gc>0ms", "method", "method>x", "oom=1", "x"})
    EXPECT_THAT(parse_rules(text).error().message, HasSubstr("; write")) << text;
}

TEST(Rules, AnyTextIsRefusedOrReadsTheSameAgain) {
  const std::array<std::string_view, 16> pieces{"cpu", "memory", "request", "gc",      "finding", "method",
                                                ">",   "=",      ",",       "%",       "80",      "1.5",
                                                "s",   "MB",     " ",       "deadlock"};
  size_t accepted = 0;
  testing::for_seeds(5000, [&](testing::Random& random) {
    std::string text;
    for (uint64_t left = 1 + random.below(4); left > 0; --left) text += pieces[random.below(pieces.size())];
    const auto rules = parse_rules(random.one_in(4) ? random.damaged(text) : text);
    EXPECT_TRUE(rules || rules.error().kind == ErrorKind::usage);
    for (const Rule& rule : rules.value_or(std::vector<Rule>())) {
      ++accepted;
      EXPECT_EQ(rule_of(rule.text), rule);
    }
  });
  EXPECT_GT(accepted, 50U);
}

// Gives the triggers one second after another.
class Seconds {
 public:
  explicit Seconds(std::string_view rules, int64_t cooldown_ns = 0)
      : triggers_(parse_rules(rules).value(), {}, cooldown_ns) {}

  std::vector<std::string> next(const std::function<void(Script&)>& fill) {
    Script script(now_ns_);
    script.recording.usage.cpu_limit = 2;
    fill(script);
    script.recording.end_ns = now_ns_ += kSecond;
    std::vector<std::string> fired;
    for (const Firing& firing : triggers_.add(script.recording)) fired.push_back(firing.rule.text);
    EXPECT_EQ(std::ranges::count(script.recording.spans, profile::kTriggerSpan, &profile::Span::name),
              std::ssize(fired));
    return fired;
  }

  // The seconds at which something fired.
  std::vector<size_t> at_cores(const std::vector<double>& cores) {
    std::vector<size_t> seconds;
    for (size_t at = 0; at < cores.size(); ++at) {
      const auto use = [&](Script& script) {
        script.recording.usage.process_cpu_ns = std::llround(cores[at] * kSecond);
      };
      if (!next(use).empty()) seconds.push_back(at);
    }
    return seconds;
  }

 private:
  Triggers triggers_;
  int64_t now_ns_ = Script::kStartNs;
};

TEST(Triggers, ALevelFiresAsItIsPassedAndNotForASpike) {
  EXPECT_THAT(Seconds("cpu>80%").at_cores({0, 2, 0, 0, 2, 2, 2, 2, 2, 0, 2, 2, 2}), ElementsAre(6, 12));
}

TEST(Triggers, OneThatIsHeldBackFiresAfterItsCooldown) {
  EXPECT_THAT(Seconds("cpu>1", 8 * kSecond).at_cores({2, 2, 2, 0, 0, 2, 2, 2, 2, 2, 2, 2}),
              ElementsAre(2, 10));
}

TEST(Triggers, AnEndFiresOnlyTheRuleThatSaysMost) {
  const auto ending = [](std::string_view kind) {
    return [kind](Script& script) {
      add_mark(script.recording, profile::kEndSpan, 0,
               {{profile::kEndKind, std::string(kind)}, {profile::kEndText, "so"}});
    };
  };
  Seconds all("exit,oom,crash");
  EXPECT_THAT(all.next(ending(profile::kEndedByOomKill)), ElementsAre("oom"));
  EXPECT_THAT(all.next(ending(profile::kEndedUnseen)), ElementsAre("crash"));
  EXPECT_THAT(all.next(ending(profile::kEndedWell)), ElementsAre("exit"));
  EXPECT_THAT(Seconds("default").next(ending(profile::kEndedWell)), IsEmpty());
}

TEST(Triggers, ARequestThatHangsFiresBeforeItEnds) {
  const auto hang = [](Script& script) {
    script.wall(script.thread("t"), "Shop.Pay", 10);
    script.recording.label_sets.push_back({{profile::kMethodLabel, "GET"}, {profile::kPathLabel, "/pay"}});
    script.recording.contexts.push_back({.span_id = "1"});
    script.recording.samples[0].labels = script.recording.samples[0].context = 1;
  };
  Seconds seconds("request>2s");
  EXPECT_THAT(seconds.next(hang), IsEmpty());
  EXPECT_THAT(seconds.next(hang), IsEmpty());
  EXPECT_THAT(seconds.next(hang), ElementsAre("request>2s"));
}

TEST(ChunkRing, KeepsOnlyItsLength) {
  ChunkRing ring(3 * kSecond);
  for (int64_t second = 0; second < 100; ++second)
    ASSERT_TRUE(ring.add({.start_ns = second * kSecond, .end_ns = (second + 1) * kSecond}));
  std::vector<int64_t> seconds;
  ASSERT_TRUE(ring.replay(0, [&](const profile::Recording& chunk) {
    seconds.push_back(chunk.start_ns / kSecond);
    return Result<>();
  }));
  EXPECT_THAT(seconds, ElementsAre(97, 98, 99));
}

TEST(EventFolder, RemovesOnlyItsOwnFiles) {
  const std::filesystem::path path = ::testing::TempDir() + fmt::format("events-{}", getpid());
  const EventFolder folder = EventFolder::open(path, {.events = 1, .bytes = 1000}).value();
  std::vector<std::filesystem::path> events;
  for (const char* rule : {"cpu", "memory", "gc"}) {
    events.push_back(folder.add(Script::kStartNs + std::ssize(events) * kSecond, {rule}).value());
    std::ofstream(events.back() / kRecordingFile) << "bytes";
  }
  std::ofstream(events[0] / "notes.txt") << "mine";
  EXPECT_EQ(folder.last_firing_ns("memory"), Script::kStartNs + kSecond);
  EXPECT_THAT(folder.trim(), ElementsAre(events[0], events[1]));
  EXPECT_TRUE(exists(events[0] / "notes.txt") && !exists(events[1]) && exists(events[2] / kRecordingFile));
  EXPECT_THAT(folder.trim(), IsEmpty());
  remove_all(path);
}

}  // namespace
}  // namespace hotprobe::watch
