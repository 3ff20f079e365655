#include <gmock/gmock.h>

#include "arch/instructions.h"
#include "arch/jit_frame.h"
#include "support/property.h"

namespace hotprobe::arch {
namespace {

using namespace std::string_view_literals;
using ::testing::ElementsAre;
using testing::for_seeds;
using testing::Random;

constexpr auto kFramed =
    "\x55\x41\x57\x48\x83\xEC\x18\x48\x8D\x6C\x24\x20\x8B\xC7"sv;  // push, push, sub, lea
constexpr auto kFrameless = "\x53\x48\x83\xEC\x10\x8B\xC7"sv;      // push rbx, sub rsp 16
constexpr auto kReplacement = "\x48\x8B\x45\x00\x50\x48\x83\xEC\x10"sv;
constexpr uint64_t kSp = 0x7000;

// The stack slot that the return address is taken from, if rbp points at slot 4.
uint64_t return_slot(std::string_view prologue, uint64_t offset, std::string_view code_from_previous_byte) {
  std::array<uint64_t, 16> words{0, 1, 2, 3, 0x9000, 5, 6, 7, 8, 9, 0x9000, 11};
  Snapshot snapshot;
  snapshot.registers.set(Registers::kIp, 0x100 + offset);
  snapshot.registers.set(Registers::kSp, kSp);
  snapshot.registers.set(Registers::kFp, kSp + 4 * 8);
  snapshot.stack.add(kSp, {reinterpret_cast<const char*>(words.data()), sizeof words});
  snapshot.code.add(0x100 + offset - 1, code_from_previous_byte);
  return step_out_of_method(decode_prologue(prologue), offset, true, snapshot.registers, snapshot)
      .value()
      .ip();
}

TEST(JitFrame, FindsTheCallerAtEveryPointOfAMethod) {
  EXPECT_EQ(return_slot(kFramed, 0, ""), 0U);
  EXPECT_EQ(return_slot(kFramed, 3, ""), 2U);
  EXPECT_EQ(return_slot(kFramed, 40, "\x90\x90"), 5U);
  EXPECT_EQ(return_slot(kFramed, 40, "\x18\x41\x5F\x5D\xC3"), 2U);  // pop r15; pop rbp; ret
  EXPECT_EQ(return_slot(kFramed, 40, "\x5D\xFF\x25"), 0U);          // a tail call
  EXPECT_EQ(return_slot(kFramed, 40, "\x90\xE9"), 5U);              // a jump inside the method
  EXPECT_EQ(return_slot(kFrameless, 40, "\x90\x90"), 3U);
  EXPECT_EQ(return_slot(kReplacement, 40, "\x90\x90"), 11U);
  EXPECT_EQ(return_slot("", 40, ""), 5U);
}

TEST(JitFrame, AnyPrologueEndsInsideItsBytes) {
  for_seeds(5000, [](Random& random) {
    const std::string code = random.one_in(2) ? random.damaged(std::string(kFramed)) : random.bytes(80);
    EXPECT_LE(decode_prologue(code).frame_ready_offset, code.size());
    EXPECT_TRUE(bytes_below_frame_pointer(code) == 0 || code.contains('\x55'));
  });
}

TEST(JitFrame, KnowsTheFrameOfACFunction) {
  // endbr64; push rbp; mov rbp, rsp; push r15; push rbx; sub rsp, 0x4008
  constexpr auto kLarge = "\xF3\x0F\x1E\xFA\x55\x48\x89\xE5\x41\x57\x53\x48\x81\xEC\x08\x40\x00\x00"sv;
  EXPECT_EQ(bytes_below_frame_pointer(kLarge), 0x4018U);
  EXPECT_EQ(bytes_below_frame_pointer(kFrameless), 0U);
}

TEST(LockCall, IsToldByTheAddressOfALocal) {
  constexpr std::string_view kLockCall = "\x48\x8D\x75\xF0\x48\x8B\x7D\xE8\xE8\x01\x02\x03\x04";
  EXPECT_TRUE(ends_with_lock_call(kLockCall));
  EXPECT_FALSE(ends_with_lock_call(kLockCall.substr(4)));
  for_seeds(2000, [&](Random& random) {
    EXPECT_TRUE(ends_with_lock_call(random.bytes(10) + std::string(kLockCall)));
    EXPECT_FALSE(ends_with_lock_call(random.bytes(20) + std::string(6, '\x90')));
  });
}

TEST(LoadedAddresses, AreThoseRelativeToTheNextInstruction) {
  // lea rax, [rip + 0x10]; lea rsi, [rbp - 16]; lea rdx, [rip - 0x12]; a lea that is cut short
  constexpr auto kCode = "\x48\x8D\x05\x10\0\0\0\x48\x8D\x75\xF0\x48\x8D\x15\xEE\xFF\xFF\xFF\x48\x8D\x05"sv;
  EXPECT_THAT(loaded_addresses(kCode, 0x1000), ElementsAre(0x1017, 0x1000));
}

}  // namespace
}  // namespace hotprobe::arch
