#include "base/bytes.h"
#include "base/text.h"
#include "dotnet/clr/native_tails.h"
#include "dotnet/clr/probe_code.h"
#include "dotnet/clr/records.h"
#include "support/property.h"

namespace hotprobe::dotnet::clr {
namespace {

using testing::for_seeds;
using testing::Random;
using Kind = unwind::JitSite::Kind;
using Status = wire::Method::Status;
constexpr auto kSample = static_cast<uint32_t>(wire::RecordType::sample);

std::string deep_sample() {
  wire::Sample sample{.root_address = 0x3000, .top_bytes = 8, .link_count = 1, .root_bytes = 8};
  sample.registers[arch::Registers::kSp] = 0x1000;
  std::string payload;
  append_raw(payload, sample);
  append_raw(payload, uint64_t{11});
  append_raw(payload, wire::FrameLink{0x2000, 22, 33, {0, 55}});
  append_raw(payload, uint64_t{44});
  return payload;
}

TEST(Records, ADeepSampleBecomesPiecesOfMemory) {
  const auto record = decode_record(kSample, deep_sample());
  ASSERT_TRUE(record);
  const arch::Memory stack = std::get<SampleRecord>(*record).snapshot().stack;
  EXPECT_EQ(stack.word(0x1000), 11U);
  EXPECT_EQ(stack.word(0x1001), std::nullopt);
  EXPECT_EQ(stack.word(0x2008), 33U);
  EXPECT_EQ(stack.word(0x2018), 55U);
  EXPECT_EQ(stack.word(0x3000), 44U);
}

TEST(Records, OnlyConsistentOnesAreAccepted) {
  EXPECT_FALSE(decode_record(99, ""));
  EXPECT_FALSE(decode_record(kSample, deep_sample() + "x"));
  for_seeds(5000, [](Random& random) {
    const auto record = decode_record(kSample, random.damaged(deep_sample()));
    if (!record) return;
    const auto& cpu = std::get<SampleRecord>(*record);
    EXPECT_GE(cpu.sample.cpu_ns, 0);
    EXPECT_LE(cpu.snapshot().code.from(cpu.sample.code_address).size(), cpu.sample.code.size());
  });
}

TEST(Records, ABlockedThreadHasNoFramePointer) {
  SampleRecord record{{.origin = wire::Origin::system_call}};
  record.sample.registers.fill(0x1000);
  const arch::Registers registers = record.snapshot().registers;
  EXPECT_EQ(registers.get(arch::Registers::kIp), 0x1000U);
  EXPECT_EQ(registers.get(arch::Registers::kFp), std::nullopt);
}

// Names in lower case are native functions.
class Stacks : public ::testing::Test {
 protected:
  std::vector<profile::FrameRef> stack(std::string_view names) {
    std::vector<profile::FrameRef> frames;
    for (const std::string_view name : split(names, ';')) {
      using profile::FrameKind;
      const FrameKind kind = name[0] == '['   ? FrameKind::synthetic
                             : name[0] >= 'a' ? FrameKind::native
                                              : FrameKind::managed;
      frames.push_back(builder_.intern_frame({.function = std::string(name), .kind = kind}));
    }
    return frames;
  }
  profile::RecordingBuilder builder_{0, "", {}, {}};
};

TEST_F(Stacks, ANativeCallGetsWhatTimersSawBelowIt) {
  NativeTails tails(builder_);
  EXPECT_EQ(tails.complete(1, stack("start;Main;helper")), stack("start;Main;[native code]"));
  tails.remember(1, stack("start;Other;step;parse"));
  tails.remember(1, stack("[truncated];lost"));
  tails.remember(1, stack("start;Other;step;sort"));
  tails.remember(2, stack("start;Other;write"));
  EXPECT_EQ(tails.complete(1, stack("start;Main")), stack("start;Main;step;parse"));
  EXPECT_EQ(tails.complete(1, stack("start;Main")), stack("start;Main;step;sort"));
  EXPECT_EQ(tails.complete(1, stack("start;Main")), stack("start;Main;step;sort"));
  tails.remember(3, stack("start;compile"));
  EXPECT_EQ(tails.complete(3, {}), stack("start;compile"));
}

TEST_F(Stacks, WallStacksAreManagedAndOutlastAChangeOfState) {
  using profile::ThreadState;
  sampling::WallStacks wall = managed_wall_stacks(builder_);
  const auto thread = builder_.add_thread({});
  wall.observe(thread, 0, stack("start;Main;sort;Compare;futex"), ThreadState::waiting);
  wall.observe_state(thread, 10, ThreadState::runnable, false);
  wall.observe(thread, 30, stack("[truncated];futex"), ThreadState::waiting);
  const profile::Recording recording = builder_.cut(70);
  std::vector<std::string> seen;
  for (const profile::Sample& sample : recording.samples) {
    std::string& line = seen.emplace_back(fmt::format("{} {}", to_string(sample.state), sample.weight));
    for (const auto frame : recording.frames_of(sample.stack)) line += " " + recording.frames[frame].function;
  }
  EXPECT_EQ(seen, (std::vector<std::string>{"waiting 10 Main Compare", "runnable 20 Main Compare",
                                            "waiting 40 [truncated] [native code]"}));
}

class Code : public ::testing::Test {
 protected:
  void answer(uint64_t address, int64_t time_ns, Status status, const std::string& name = "",
              uint64_t module = 1) {
    ASSERT_EQ(table_.find(address, time_ns).kind, Kind::pending);
    table_.add(
        MethodRecord{{{address, time_ns}, address & ~0xFFU, module, 0x100, 0, status, 1}, name, "Shop"});
  }
  std::string name_at(uint64_t address, int64_t time_ns) {
    const unwind::JitSite site = table_.find(address, time_ns);
    if (site.kind != Kind::method) return site.kind == Kind::pending ? "pending" : "no method";
    builder_.add_sample(profile::Event::cpu, 0, 0, 1, std::array{site.frame});
    return builder_.cut(0).frames.at(0).name();
  }

  profile::RecordingBuilder builder_{0, "", {}, {}};
  ProbeCode table_{builder_, [](const std::string&) { return nullptr; }};
};

TEST_F(Code, OneAnswerNamesTheWholeMethod) {
  answer(0x1010, 5, Status::found, "Total");
  EXPECT_EQ(name_at(0x10FF, 6), "Shop.Total");
  EXPECT_EQ(name_at(0x1100, 6), "pending");
}

TEST_F(Code, AQuestionIsRepeatedOnlyIfItStaysUnanswered) {
  const auto questions_at = [&](int64_t now_ns) {
    table_.find(0x1010, 5);
    return table_.take_questions(now_ns).methods.size();
  };
  EXPECT_EQ(questions_at(kSecond), 1U);
  EXPECT_EQ(questions_at(2 * kSecond), 0U);
  EXPECT_EQ(questions_at(3 * kSecond), 1U);
  table_.set_patient(false);
  EXPECT_EQ(table_.find(0x1010, 5).kind, Kind::unknown);
}

TEST_F(Code, NoSampleWaitsForTheAddressBeforeZero) {
  EXPECT_EQ(table_.find(uint64_t{0} - 1, 5).kind, Kind::unknown);
}

TEST_F(Code, AReusedAddressIsNamedAsOfTheSample) {
  answer(0x1010, 5, Status::found, "Old");
  table_.add(wire::ModuleUnloaded{{10, 1}});
  table_.add(wire::ModuleLoaded{{20, 2}});
  answer(0x1010, 25, Status::found, "New", 2);
  EXPECT_EQ(name_at(0x1010, 7), "Shop.Old");
  EXPECT_EQ(name_at(0x1010, 26), "Shop.New");
}

TEST_F(Code, CodeThatWentUnaskedDoesNotTakeItsSuccessorsName) {
  table_.add(wire::ModuleLoaded{{20, 2}});
  answer(0x1010, 5, Status::found, "New", 2);
  EXPECT_EQ(name_at(0x1010, 5), "[unloaded code]");
}

TEST_F(Code, ADynamicMethodIsNamedByItsUnload) {
  table_.add(UnloadRecord{{10, 0x1000, 0x100}, "lambda_method7"});
  EXPECT_TRUE(name_at(0x1010, 5).contains("lambda_method"));
  EXPECT_EQ(name_at(0x1010, 11), "pending");
}

}  // namespace
}  // namespace hotprobe::dotnet::clr
