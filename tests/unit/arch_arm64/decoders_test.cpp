#include <gmock/gmock.h>

#include "base/bytes.h"
#include "support/decode_code.h"
#include "support/property.h"

namespace hotprobe::arch {
namespace {

using ::testing::ElementsAre;
using testing::for_seeds;
using testing::Random;

std::string code_of(std::initializer_list<uint32_t> instructions) {
  std::string bytes;
  for (const uint32_t instruction : instructions) append_raw(bytes, instruction);
  return bytes;
}

constexpr uint32_t kPushRecord = 0xA9BD7BFD;  // stp x29, x30, [sp, -48]!
constexpr uint32_t kSavePair = 0xA90253F3;    // stp x19, x20, [sp, 32]
constexpr uint32_t kSetFrame = 0x910003FD;    // mov x29, sp
constexpr uint32_t kLoadPair = 0xA94253F3;    // ldp x19, x20, [sp, 32]
constexpr uint32_t kPopRecord = 0xA8C37BFD;   // ldp x29, x30, [sp], 48
constexpr uint32_t kPopPair = 0xA8C153F3;     // ldp x19, x20, [sp], 16
constexpr uint32_t kReturn = 0xD65F03C0;
constexpr uint32_t kJump = 0x14000010;
constexpr uint32_t kCall = 0x94000010;
constexpr uint32_t kMove = 0xAA1303E0;  // mov x0, x19
constexpr uint32_t kSign = 0xD503233F, kAuthenticate = 0xD50323BF;
constexpr uint64_t kSp = 0x7000, kInLink = 0x111, kInRecord = 0x222;

// The caller's address, and how far its stack pointer is above ours.
std::pair<uint64_t, uint64_t> step(const std::string& prologue, uint64_t offset,
                                   const std::string& from_previous) {
  const std::array<uint64_t, 2> record{0x9000, kInRecord | uint64_t{0x5A} << 48};
  Snapshot snapshot;
  snapshot.registers.set(Registers::kIp, 0x1000 + offset);
  snapshot.registers.set(Registers::kSp, kSp);
  snapshot.registers.set(Registers::kFp, kSp);
  snapshot.registers.set(kReturnAddressRegister, kInLink);
  snapshot.stack.add(kSp, {reinterpret_cast<const char*>(record.data()), sizeof record});
  snapshot.code.add(0x1000 + offset - 4, from_previous);
  const Registers caller =
      step_out_of_method(decode_prologue(prologue), offset, true, snapshot.registers, snapshot).value();
  return {caller.ip(), caller.sp() - kSp};
}

TEST(JitFrame, FindsTheCallerAtEveryPointOfAMethod) {
  using Caller = std::pair<uint64_t, uint64_t>;
  const std::string framed = code_of({kSign, kPushRecord, kSavePair, kSetFrame, kCall});
  EXPECT_EQ(step(framed, 4, ""), Caller(kInLink, 0));
  EXPECT_EQ(step(framed, 12, ""), Caller(kInLink, 48));
  EXPECT_EQ(step(framed, 16, ""), Caller(kInRecord, 48));
  EXPECT_EQ(step(framed, 80, code_of({kMove, kLoadPair, kPopRecord, kReturn})), Caller(kInRecord, 48));
  EXPECT_EQ(step(framed, 80, code_of({kPopRecord, kAuthenticate, kReturn})), Caller(kInLink, 0));
  EXPECT_EQ(step(framed, 80, code_of({kPopRecord, kPopPair, kReturn})), Caller(kInLink, 16));
  EXPECT_EQ(step(framed, 80, code_of({kPopPair, kJump})), Caller(kInLink, 0));  // a tail call
  EXPECT_EQ(step(framed, 80, code_of({kLoadPair, kJump})),
            Caller(kInRecord, 48));  // a jump inside the method
  EXPECT_EQ(step(code_of({kMove, kReturn, kPushRecord}), 4, ""), Caller(kInLink, 0));
  EXPECT_EQ(step("", 80, ""), Caller(kInRecord, 16));
}

TEST(JitFrame, KnowsTheSizeOfALargeFrame) {
  // A loop that touches each page; stp x19, x20, [sp, -16]!; mov x9, 0x5010; sub sp, sp, x9; stp x29, x30,
  // [sp, 32]; add x29, sp, 32
  const Prologue large = decode_prologue(code_of({0xB8696BFF, 0xD1400529, 0xEB09015F, 0x54FFFFA9, 0xA9BF53F3,
                                                  0xD28A0209, 0xCB2963FF, 0xA9027BFD, 0x910083FD, kCall}));
  EXPECT_EQ(large.shape, Prologue::Shape::framed);
  EXPECT_EQ(large.bytes_above_frame_pointer, 0x5000U);
  EXPECT_EQ(large.frame_bytes(), 32U);
  // clang's: the record first, and then sub sp, sp, 0x100
  EXPECT_EQ(bytes_below_frame_pointer(code_of({kPushRecord, kSetFrame, 0xD10403FF, kCall})), 0x100U);
}

TEST(JitFrame, AnyPrologueEndsInsideItsBytes) {
  const std::string sound =
      code_of({kSign, kPushRecord, kSavePair, kSetFrame, kLoadPair, kPopRecord, kReturn});
  for_seeds(5000, [&](Random& random) {
    const std::string code = random.one_in(2) ? random.damaged(sound) : random.bytes(120);
    EXPECT_LE(decode_prologue(code).frame_ready_offset, code.size());
    testing::decode_in_every_way(code);
  });
}

TEST(LockCall, IsToldByTheAddressOfALocal) {
  constexpr uint32_t kAddressOfLocal = 0x910063A1;  // add x1, x29, 24
  EXPECT_TRUE(ends_with_lock_call(code_of({kAddressOfLocal, kMove, kCall})));
  // movz x2; ldr x2, [x2]; blr x2
  EXPECT_TRUE(ends_with_lock_call(code_of({kAddressOfLocal, 0xD2800202, 0xF9400042, 0xD63F0040})));
  EXPECT_FALSE(ends_with_lock_call(code_of({kAddressOfLocal, 0xD2800202, kCall})));  // a third argument
  EXPECT_FALSE(ends_with_lock_call(code_of({kAddressOfLocal, kCall, kMove, kCall})));
}

TEST(Instructions, LeadToTheirAddresses) {
  // adrp x1, two pages on; add x0, x1, 0x40
  EXPECT_THAT(loaded_addresses(code_of({0xD0000001, 0x91010020}), 0x5678), ElementsAre(0x7040));
  // cbz x0, past the return
  EXPECT_THAT(jump_targets(code_of({0xB4000040, kReturn, kJump, kJump}), 0x1000), ElementsAre(0x1048));
  // ldr x16, 8 bytes on; br x16
  EXPECT_EQ(leading_jump(code_of({0x58000050, 0xD61F0200}), 0x1000).value().address, 0x1008U);
  const auto xdata = [](uint32_t at) { return at == 0x800 ? 0x08000005U : 0U; };
  EXPECT_EQ((RuntimeFunction{0x100, 0x800}.end(xdata)), 0x114U);
  EXPECT_EQ((RuntimeFunction{0x100, 3 << 2 | 1}.end(xdata)), 0x10CU);
}

}  // namespace
}  // namespace hotprobe::arch
