#include <gmock/gmock.h>
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/bytes.h"
#include "base/file.h"
#include "probe_arch/signal_context.h"
#include "support/property.h"
#include "unwind/expression.h"
#include "unwind/stack_walker.h"

namespace hotprobe::unwind {
namespace {

using namespace std::string_view_literals;
using ::testing::Contains;
using ::testing::EndsWith;
using testing::for_seeds;
using testing::Random;

// The names on the stack of the thread that walked last, root first.
std::vector<std::string> seen;

[[gnu::noinline, gnu::no_sanitize_address]] void walk_own_stack() {
  ucontext_t context;
  getcontext(&context);
  Snapshot snapshot;
  snapshot.registers.set(Registers::kIp, probe::ip_of(context));
  snapshot.registers.set(Registers::kSp, probe::sp_of(context));
  snapshot.registers.set(Registers::kFp, probe::fp_of(context));
  // Word by word, because a sanitizer's memcpy objects to the padding between variables.
  std::vector<uint64_t> copy((pthread_self() - snapshot.registers.sp()) / 8);
  const auto* stack = reinterpret_cast<const volatile uint64_t*>(snapshot.registers.sp());
  for (size_t i = 0; i < copy.size(); ++i) copy[i] = stack[i];
  snapshot.stack.add(snapshot.registers.sp(), {reinterpret_cast<const char*>(copy.data()), copy.size() * 8});

  const auto self = target::Process::open(getpid());
  profile::RecordingBuilder builder(0, "", {}, {});
  JitCode no_jit;
  builder.add_sample(profile::Event::cpu, 0, 0, 1,
                     StackWalker(*self, builder, no_jit).walk(snapshot)->frames);
  const profile::Recording recording = builder.cut(0);
  seen.clear();
  for (const auto frame : recording.frames_of(recording.samples[0].stack))
    seen.push_back(recording.frames[frame].name());
}

void walk_in_handler(int /*signal*/) {
  walk_own_stack();
}  // NOLINT(bugprone-signal-handler): raised here

[[gnu::noinline]] void descend(int depth, bool through_signal) {
  if (depth > 1) {
    descend(depth - 1, through_signal);
  } else if (through_signal) {
    raise(SIGUSR1);
  } else {
    walk_own_stack();
  }
}

size_t count_descents() {
  return std::ranges::count_if(seen, [](const std::string& name) { return name.ends_with("::descend"); });
}

TEST(StackWalker, FollowsARealStackThroughLibcAndASignalFrameToItsRoot) {
  std::signal(SIGUSR1, walk_in_handler);
  std::thread(descend, 40, true).join();
  EXPECT_EQ(count_descents(), 40U);
  EXPECT_THAT(seen, Contains(EndsWith("::walk_in_handler")));
  EXPECT_NE(seen.front(), profile::kTruncatedName);
  EXPECT_THAT(seen.back(), EndsWith("::walk_own_stack"));
}

TEST(StackWalker, MarksAStackThatIsTooDeep) {
  std::thread(descend, 1500, false).join();
  EXPECT_EQ(seen.size(), kMaxFrames + 1);
  EXPECT_EQ(seen.front(), profile::kTruncatedName);
}

TEST(Expression, EvaluatesTheRuleOfAPltEntry) {
  constexpr uint64_t kSp = 0x7000;
  constexpr auto kPlt = "\x77\x08\x80\x00\x3F\x1A\x3B\x2A\x33\x24\x22"sv;
  Registers registers;
  registers.set(Registers::kSp, kSp);
  registers.set(Registers::kIp, 0x1006);
  EXPECT_EQ(evaluate(kPlt, 0, registers, {}), kSp + 8);
  registers.set(Registers::kIp, 0x100B);
  EXPECT_EQ(evaluate(kPlt, 0, registers, {}), kSp + 16);
  EXPECT_EQ(evaluate("\x22\x22", 0, registers, {}), std::nullopt);
}

TEST(EhFrame, WhatIsLeftOfADamagedSectionStaysConsistent) {
  const auto section = target::ElfFile::from_bytes(*read_file("/bin/true", 1 << 24))->section(".eh_frame");
  size_t rules = 0;
  for_seeds(300, [&](Random& random) {
    const EhFrame frames(random.damaged(section->bytes), section->address);
    for (uint64_t address = 0; address < section->address; address += 97) {
      EXPECT_LE(frames.function_start(address).value_or(0), address);
      const auto rule = frames.rule_at(address);
      rules += rule ? 1 : 0;
      EXPECT_LE(rule.value_or(FrameRule{}).registers.size(), Registers::kCount);
    }
  });
  EXPECT_GT(rules, 1000U);
}

TEST(Symbols, AreDemangledUnlessThatCouldExplode) {
  EXPECT_EQ(readable_symbol("_ZN3WKS7gc_heap4markEPhi"), "WKS::gc_heap::mark");
  EXPECT_EQ(readable_symbol("memcpy@@GLIBC_2.14"), "memcpy");
  std::string doubling = "_Z1f1XI1AS0_E";
  for (const char previous : "123456789ABCDEFGHIJKLMNOPQRSTUV"sv)
    doubling += fmt::format("S_IS{0}_S{0}_E", previous);
  EXPECT_EQ(readable_symbol(doubling), doubling);
}

}  // namespace
}  // namespace hotprobe::unwind
