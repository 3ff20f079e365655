#include "php/native_stack.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "arch/kernel_registers.h"
#include "base/text.h"
#include "php/memory.h"
#include "target/scheduling.h"
#include "unwind/stack_walker.h"

namespace hotprobe::php {
namespace {

using arch::Registers;

constexpr size_t kStackBytes = 512 << 10;
constexpr int64_t kStopTimeoutNs = 500 * kMillisecond;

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

Result<Copy> seize_and_copy(pid_t pid, pid_t thread, const std::function<void()>& meanwhile) {
  if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0)
    return fail_errno("cannot pause thread {} (is a debugger attached?)", thread);
  int status = 0;
  for (const Deadline deadline = Deadline::after(kStopTimeoutNs);
       waitpid(thread, &status, WNOHANG | __WALL) != thread; sleep_ns(20 * kMicrosecond)) {
    if (deadline.passed()) return fail("thread {} did not pause", thread);
  }
  Result<Copy> copy = fail("thread {} has ended", thread);
  if (const auto registers = WIFSTOPPED(status) ? arch::read_ptrace_registers(thread) : std::nullopt) {
    copy = copy_stack(pid, *registers);
    meanwhile();
  }
  // It may have stopped for a signal of its own, which it must still get.
  const long signal = WIFSTOPPED(status) && status >> 16 == 0 ? WSTOPSIG(status) : 0;
  ptrace(PTRACE_DETACH, thread, 0, signal);
  return copy;
}

// No SIGSTOP is sent, so the kernel lets the target go on as soon as the tracing thread ends, however it
// ends.
Result<Copy> copy_paused(pid_t pid, uint32_t thread, const std::function<void()>& meanwhile) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);  // Ctrl-Z must wait
  Result<Copy> copy;
  std::thread([&] { copy = seize_and_copy(pid, static_cast<pid_t>(thread), meanwhile); }).join();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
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
