#include "php/native_stack.h"

#include "arch/kernel_registers.h"
#include "base/text.h"
#include "php/memory.h"
#include "php/pause.h"
#include "target/scheduling.h"
#include "unwind/stack_walker.h"

namespace hotprobe::php {
namespace {

using arch::Registers;

constexpr size_t kStackBytes = 512 << 10;

struct Copy {
  Registers registers;
  std::string stack;
};

Copy copy_stack(pid_t pid, const Registers& registers) {
  Copy copy{registers, std::string(kStackBytes, '\0')};
  const Range range{registers.sp(), kStackBytes};
  copy.stack.resize(ProcessMemory(pid).copy({&range, 1}, copy.stack.data()));
  return copy;
}

std::optional<Copy> copy_blocked(const target::Process& process, uint32_t thread,
                                 const std::function<void()>& meanwhile) {
  const auto times = target::read_run_times(process, thread);
  const auto position = target::read_position(process, thread);
  if (!times || !position || !position->blocked) return std::nullopt;
  Registers registers;
  registers.set(Registers::kSp, position->sp);
  registers.set(Registers::kIp, position->ip);
  Copy copy = copy_stack(process.pid(), registers);
  meanwhile();
  return target::read_run_times(process, thread) == times ? std::optional(std::move(copy)) : std::nullopt;
}

Result<Copy> copy_paused(pid_t pid, uint32_t thread, const std::function<void()>& meanwhile) {
  Copy copy;
  HP_CHECK(while_paused(thread, [&]() -> Result<> {
    const auto registers = arch::read_ptrace_registers(static_cast<pid_t>(thread));
    if (!registers) return fail("thread {} has ended", thread);
    copy = copy_stack(pid, *registers);
    meanwhile();
    return {};
  }));
  return copy;
}

}  // namespace

Result<std::vector<profile::Frame>> read_native_stack(const target::Process& process, uint32_t thread,
                                                      const std::function<void()>& meanwhile) {
  profile::RecordingBuilder builder(0, "", {}, {});
  unwind::JitCode no_jit_code;
  unwind::StackWalker walker(process, builder, no_jit_code);
  const auto walk = [&](const Copy& copy) {
    arch::Snapshot snapshot{.time_ns = unix_ns(), .registers = copy.registers};
    snapshot.stack.add(copy.registers.sp(), copy.stack);
    std::vector<profile::Frame> frames;
    const unwind::Walk walked = walker.walk(snapshot).value_or(unwind::Walk());
    frames.reserve(walked.frames.size());
    for (const auto& key : walked.frames) frames.push_back(*key);
    return frames;
  };
  std::vector<profile::Frame> frames;
  if (const auto blocked = copy_blocked(process, thread, meanwhile)) frames = walk(*blocked);
  if (!frames.empty() && !frames.front().is_truncation_marker()) return frames;
  const Result<Copy> paused = copy_paused(process.pid(), thread, meanwhile);
  if (paused) return walk(*paused);
  if (!frames.empty()) return frames;
  return Failure(paused.error());
}

}  // namespace hotprobe::php
