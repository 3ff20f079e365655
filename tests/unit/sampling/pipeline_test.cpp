#include "sampling/pipeline.h"

#include <gmock/gmock.h>
#include <unistd.h>

namespace hotprobe::sampling {
namespace {

using profile::ThreadState;
using ::testing::ElementsAre;

class Pipelines : public ::testing::Test {
 protected:
  static constexpr uint32_t kThreadId = INT32_MAX;

  class Sample : public RawSample {
   public:
    Sample(Pipelines& test, std::string name, int64_t taken_ns, size_t size)
        : RawSample(test.thread, taken_ns, size), test_(test), name_(std::move(name)) {}

    bool try_to_name(Urgency urgency) override {
      test_.asked.insert(name_);
      return test_.named.contains(name_) || urgency != Urgency::can_wait;
    }
    void deliver(Pipeline& to) override {
      if (test_.is_wall)
        return to.wall().observe(thread, time_ns, test_.stack(name_), profile::ThreadState::waiting);
      to.add_cpu(*this, 1, test_.stack(name_));
    }

   private:
    Pipelines& test_;
    std::string name_;
  };

  void push(const std::string& name, int64_t time_ns, size_t bytes = 0) {
    pipeline.push(std::make_unique<Sample>(*this, name, time_ns, bytes));
  }
  Frames stack(const std::string& name) { return {builder.intern_frame({.function = name})}; }

  // "name@time" for each sample.
  std::vector<std::string> cut(int64_t time_ns) {
    const profile::Recording chunk = builder.cut(time_ns);
    std::vector<std::string> seen;
    seen.reserve(chunk.samples.size());
    for (const profile::Sample& sample : chunk.samples)
      seen.push_back(
          fmt::format("{}@{}", chunk.frames[chunk.stacks[sample.stack].frame].function, sample.time_ns));
    return seen;
  }

  bool is_wall = false;
  std::set<std::string> asked;
  std::set<std::string> named;
  target::Process self = target::Process::open(getpid()).value();
  profile::RecordingBuilder builder{0, "", {}, {}};
  Pipeline pipeline{{self, builder, ThreadWatch::Ids::targets},
                    {builder, [](const profile::Frame&) { return true; }},
                    builder};
  ThreadKey thread = pipeline.threads().key_of(kThreadId, 1);
};

TEST_F(Pipelines, ASampleWithoutNamesHoldsUpWhatCameAfterIt) {
  push("a", 20);
  push("b", 10);
  pipeline.threads().ended(kThreadId, 30);
  named = {"b"};
  pipeline.advance(0);
  EXPECT_THAT(asked, ElementsAre("a", "b"));
  EXPECT_EQ(pipeline.waiting_since_ns(), 20);
  EXPECT_FALSE(builder.find_thread(thread)->ended);

  named.insert("a");
  pipeline.advance(0);
  EXPECT_EQ(pipeline.waiting_since_ns(), std::nullopt);
  EXPECT_TRUE(builder.find_thread(thread)->end_exact);
  EXPECT_THAT(cut(40), ElementsAre("a@20", "b@20"));
}

TEST_F(Pipelines, AWallSampleThatWaitsThroughCutsKeepsItsTime) {
  is_wall = true;
  push("a", 10);
  push("b", 30);
  push("a", 70);
  pipeline.advance(0);
  EXPECT_THAT(cut(80), ElementsAre());
  named = {"a"};
  pipeline.advance(0);
  EXPECT_THAT(cut(90), ElementsAre("a@10"));
  named.insert("b");
  pipeline.advance(0);
  EXPECT_THAT(cut(100), ElementsAre("b@30", "a@70"));
  EXPECT_THAT(cut(110), ElementsAre("a@100"));
}

TEST_F(Pipelines, NoSampleWaitsTooLongOrBeyondTheLimitOfMemory) {
  push("old", 10);
  push("large", 20, Pipeline::kMaxWaitingBytes);
  push("young", 30);
  pipeline.advance(15);
  EXPECT_THAT(cut(40), ElementsAre("old@10", "large@20"));
  EXPECT_EQ(pipeline.waiting_since_ns(), 30);
}

TEST_F(Pipelines, ASampleThatIsOldWhenItComesStillAsksForItsNames) {
  pipeline.advance(100, 2);
  push("a", 10);
  pipeline.advance(100, 2);
  pipeline.advance(100, 2);
  EXPECT_EQ(pipeline.waiting_since_ns(), 10);
  pipeline.advance(100, 2);
  EXPECT_EQ(pipeline.waiting_since_ns(), std::nullopt);
}

TEST_F(Pipelines, ARunningThreadWithoutAStackGetsThatOfItsNearestCpuSample) {
  WallStacks& wall = pipeline.wall();
  wall.observe_state(thread, 10, ThreadState::running, true);
  wall.note_cpu_stack(thread, stack("first"));
  wall.note_cpu_stack(thread, stack("second"));
  wall.observe_state(thread, 20, ThreadState::runnable, false);
  wall.observe_state(thread, 30, ThreadState::running, true);
  EXPECT_THAT(cut(40), ElementsAre("first@10", "first@20", "second@30"));
}

}  // namespace
}  // namespace hotprobe::sampling
