#include "analysis/activity.h"

#include <algorithm>
#include <array>

namespace hotprobe::analysis {

using namespace profile;

namespace {

// What a frame tells. A node has the traits of every frame on its path, but a frame of the user or of a
// package clears those outside kLasting: what counts is what the runtime does below their deepest call.
enum Trait : uint16_t {
  kUser = 1 << 0,
  kPoolThread = 1 << 1,
  kCode = 1 << 2,  // any frame but a marker
  kServiceLoop = 1 << 3,
  kCallback = 1 << 4,  // a service loop has found work
  kAwaitsWork = 1 << 5,
  kTaskWait = 1 << 6,
  kLockWait = 1 << 7,
  kSpinWait = 1 << 8,
  kOtherWait = 1 << 9,
  kAsyncMain = 1 << 10,
  kPolling = 1 << 11,
  kFramework = 1 << 12,
  kRuntimeLibrary = 1 << 13,
  kPackage = 1 << 14,
  kSeeksWork = 1 << 15,
};
constexpr uint16_t kLasting = kUser | kPackage | kPoolThread | kCode;

struct Rule {
  std::string_view prefix;  // of the frame's name
  uint16_t traits;
};

constexpr std::array kRules = std::to_array<Rule>({
    {"System.Threading.ThreadPoolWorkQueue.Dispatch", kPoolThread | kServiceLoop | kCallback},
    {"System.Threading._ThreadPoolWaitCallback.PerformWaitCallback", kPoolThread | kServiceLoop | kCallback},
    {"System.Threading.TimerQueue.FireNextTimers", kCallback},

    {"System.Threading.Thread.StartCallback", kServiceLoop},
    {"System.Threading.ThreadHelper.ThreadStart", kServiceLoop},
    {"System.Threading.PortableThreadPool.WorkerThread.WorkerThreadStart", kPoolThread | kServiceLoop},

    {"System.Threading.LowLevelLifoSemaphore.", kAwaitsWork | kSeeksWork},
    {"System.Threading.PortableThreadPool.GateThread.", kAwaitsWork},
    {"System.Threading.PortableThreadPool.WaitThread.", kAwaitsWork},
    {"System.Threading.TimerQueue.TimerThread", kAwaitsWork},
    {"System.Net.Sockets.SocketAsyncEngine.EventLoop", kAwaitsWork},
    {"System.Runtime.Finalizer", kAwaitsWork},
    {"System.GC.RunFinalizers", kAwaitsWork},
    {"System.Diagnostics.Tracing.CounterGroup.PollForValues", kAwaitsWork},
    {"System.IO.FileSystemWatcher.RunningInstance.", kAwaitsWork},
    {"Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Infrastructure.Heartbeat.TimerLoop", kAwaitsWork},
    {"Microsoft.Extensions.Logging.Console.ConsoleLoggerProcessor.ProcessLogQueue", kAwaitsWork},
    {"Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions.Run", kAwaitsWork},
    {"Microsoft.Extensions.Hosting.HostingAbstractionsHostExtensions.WaitForShutdown", kAwaitsWork},
    {"Microsoft.AspNetCore.Builder.WebApplication.Run", kAwaitsWork},
    {"Microsoft.AspNetCore.Hosting.WebHostExtensions.Run", kAwaitsWork},

    {"System.Threading.Tasks.Task.SpinThenBlockingWait", kTaskWait},
    {"System.Threading.Tasks.Task.InternalWait", kTaskWait},
    {"System.Threading.Tasks.Task.Wait", kTaskWait},

    {"System.Threading.Monitor.Enter", kLockWait},
    {"System.Threading.Monitor.ReliableEnter", kLockWait},
    {"System.Threading.Monitor.TryEnter", kLockWait},
    {"System.Threading.Lock.Enter", kLockWait},
    {"System.Threading.Lock.TryEnter", kLockWait},
    {"System.Threading.ReaderWriterLockSlim.Enter", kLockWait},
    {"System.Threading.ReaderWriterLockSlim.TryEnter", kLockWait},
    {"System.Threading.ReaderWriterLock.Acquire", kLockWait},

    {"System.Threading.SpinWait.Spin", kSpinWait},
    {"System.Threading.SpinLock.ContinueTryEnter", kSpinWait},
    {"System.Threading.Thread.SpinWait", kSpinWait},
    {"System.Threading.Thread.Yield", kSpinWait},

    {"System.Diagnostics.Stopwatch.", kPolling},
    {"System.DateTime.get_", kPolling},
    {"System.Environment.get_TickCount", kPolling},
    {"System.Threading.Thread.Sleep", kPolling},
    {"System.Threading.Thread.PollGC", kPolling},

    {"System.Threading.ManualResetEventSlim.Wait", kOtherWait},
    {"System.Threading.SemaphoreSlim.Wait", kOtherWait},
});

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool is_outside_framework(const Frame& frame) {
  if (frame.kind == FrameKind::script) return !frame.file.empty();  // PHP's own functions have none
  if (frame.kind != FrameKind::managed) return false;
  // The compiler and MSBuild have no code but this, and run on the framework like any program.
  if (starts_with_any(frame.class_name,
                      {"Microsoft.CodeAnalysis.", "Microsoft.Cci.", "Roslyn.", "Microsoft.Build."}))
    return true;
  return !starts_with_any(frame.module, {"System.", "Microsoft."}) &&
         !starts_with_any(frame.class_name, {"System.", "Microsoft.", "Interop."});
}

uint16_t traits_of(const Frame& frame) {
  if (frame.kind == FrameKind::synthetic) return frame.function == kLockWaitName ? kLockWait : 0;
  if (frame.kind == FrameKind::script && frame.owner == Owner::unknown) return kCode | kUser;
  // The compiler's entry point for `async Task Main` only waits for the real one.
  if (is_user_frame(frame)) return kCode | kUser | (frame.raw_name.ends_with("<Main>") ? kAsyncMain : 0);
  if (is_outside_framework(frame)) return kCode | kPackage;
  uint16_t traits = kCode;
  if (frame.kind == FrameKind::managed) traits |= kFramework;
  if (frame.module == "libcoreclr.so") traits |= kRuntimeLibrary;
  const std::string name = frame.name();
  for (const Rule& rule : kRules) {
    if (name.starts_with(rule.prefix)) traits |= rule.traits;
  }
  return traits;
}

}  // namespace

bool is_user_frame(const Frame& frame) {
  return frame.owner == Owner::unknown ? is_outside_framework(frame) : frame.owner == Owner::application;
}

void ActivityClassifier::update(const std::vector<Frame>& frames, const std::vector<Stack>& nodes) {
  for (size_t id = frame_traits_.size(); id < frames.size(); ++id)
    frame_traits_.push_back(traits_of(frames[id]));
  for (size_t id = node_traits_.size(); id < nodes.size(); ++id) {
    const Stack& node = nodes[id];
    const uint16_t own = frame_traits_[node.frame];
    uint16_t inherited = node_traits_[node.caller];
    if ((own & (kUser | kPackage)) != 0) inherited &= kLasting;
    if ((own & kCallback) != 0) inherited &= ~kAwaitsWork;
    // Only a path that ends in a service loop is without content.
    if ((own & kServiceLoop) == 0) inherited &= ~kServiceLoop;
    node_traits_.push_back(inherited | own);
    const bool stands_in = (own & kPackage) != 0 && (inherited & kUser) == 0;
    user_nodes_.push_back((own & kUser) != 0 || stands_in ? id : user_nodes_[node.caller]);
  }
}

Activity ActivityClassifier::activity(StackId node) const {
  const auto has = [traits = node_traits_[node]](uint16_t trait) { return (traits & trait) != 0; };
  if (!has(kCode) || has(kAwaitsWork) || has(kAsyncMain)) return Activity::idle;
  if (has(kTaskWait)) return Activity::task_wait;
  if (has(kLockWait)) return Activity::lock_wait;
  if (has(kSpinWait) && !has(kOtherWait)) return Activity::spin_wait;
  if (has(kPolling)) return Activity::polling;
  return has(kRuntimeLibrary) && !has(kFramework) ? Activity::in_runtime : Activity::other;
}

bool ActivityClassifier::on_pool_thread(StackId node) const {
  return (node_traits_[node] & kPoolThread) != 0;
}

bool ActivityClassifier::seeks_work(StackId node) const {
  return (node_traits_[node] & kSeeksWork) != 0 && activity(node) == Activity::idle;
}

bool ActivityClassifier::is_idle_fragment(StackId node) const {
  return activity(node) == Activity::idle ||
         (node_traits_[node] & (kServiceLoop | kUser | kPackage)) == kServiceLoop;
}

}  // namespace hotprobe::analysis
