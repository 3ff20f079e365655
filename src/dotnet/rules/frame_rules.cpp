#include "dotnet/rules/frame_rules.h"

#include "analysis/finding.h"

#include <algorithm>
#include <array>

namespace hotprobe::dotnet::rules {
namespace {

using namespace analysis::trait;
using analysis::Role;
using profile::Frame;
using profile::FrameKind;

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

constexpr auto kRoles = std::to_array<std::pair<std::string_view, Role>>({
    {"System.Threading.SemaphoreSlim.", Role::semaphore},

    {"Microsoft.AspNetCore.Routing.Endpoint", Role::dispatching},
    {"Microsoft.AspNetCore.Mvc.Infrastructure.ResourceInvoker.", Role::dispatching},

    {"Npgsql.PoolingDataSource.OpenNewConnector", Role::connecting},
    {"MySqlConnector.Core.ServerSession.Connect", Role::connecting},
    {"System.Net.Http.HttpConnectionPool.Connect", Role::connecting},

    {"Npgsql.PoolingDataSource.", Role::connection},
    {"Npgsql.ConnectorPool.", Role::connection},
    {"MySqlConnector.Core.ConnectionPool.GetSession", Role::connection},
    {"Microsoft.Data.ProviderBase.DbConnectionPool.", Role::connection},
    {"System.Data.ProviderBase.DbConnectionPool.", Role::connection},
    {"Microsoft.EntityFrameworkCore.Storage.RelationalConnection.Open", Role::connection},
    {"System.Net.Http.HttpConnectionWaiter", Role::connection},
    {"System.Net.Http.HttpConnectionPool.HttpConnectionWaiter", Role::connection},
    {"System.Net.Http.HttpConnectionPool.GetHttp11Connection", Role::connection},

    {"Npgsql.", Role::database},
    {"MySqlConnector.", Role::database},
    {"Dapper.", Role::database},
    {"Microsoft.Data.", Role::database},
    {"System.Data.", Role::database},
    {"Microsoft.EntityFrameworkCore.", Role::database},
    {"System.Net.Http.", Role::http},

    {"[exception]", Role::throwing},
    {"System.Runtime.EH.", Role::throwing},
    {"System.Runtime.ExceptionServices.ExceptionDispatchInfo.", Role::throwing},
    {"[JIT]", Role::compiling},
});

Role role_of(std::string_view name, std::string_view module) {
  for (const auto& [prefix, role] : kRoles) {
    if (name.starts_with(prefix)) return role;
  }
  return module == "libclrjit.so" ? Role::compiling : Role::none;
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool is_outside_framework(const Frame& frame) {
  // The compiler and MSBuild have no code but this, and run on the framework like any program.
  if (starts_with_any(frame.class_name,
                      {"Microsoft.CodeAnalysis.", "Microsoft.Cci.", "Roslyn.", "Microsoft.Build."}))
    return true;
  return !starts_with_any(frame.module, {"System.", "Microsoft."}) &&
         !starts_with_any(frame.class_name, {"System.", "Microsoft.", "Interop."});
}

uint16_t traits_of(const Frame& frame, bool is_user) {
  // The compiler's entry point for `async Task Main` only waits for the real one.
  if (is_user) return frame.raw_name.ends_with("<Main>") ? kAsyncMain : 0;
  uint16_t traits = frame.kind == FrameKind::managed ? kFramework : 0;
  if (frame.module == "libcoreclr.so") traits |= kRuntimeLibrary;
  const std::string name = frame.name();
  for (const Rule& rule : kRules) {
    if (name.starts_with(rule.prefix)) traits |= rule.traits;
  }
  return traits;
}

constexpr auto kAdvice = std::to_array<analysis::Advice>({
    {analysis::kind::kStarvation,
     "Await the task instead of calling .Result, .Wait() or .GetAwaiter().GetResult()."},
    {analysis::kind::kExceptionStorm, "Test for the case first, as TryParse does, or mend what fails."},
    {analysis::kind::kLargeAllocations,
     "Rent large buffers from ArrayPool, or stream the data. An object is large from 85,000 bytes."},
    {analysis::kind::kGcTime,
     "Allocate less in the hot methods, keep fewer objects alive, and look for GC.Collect."},
});

}  // namespace

analysis::RuntimeRules frame_rules() {
  return {FrameKind::managed,
          is_outside_framework,
          traits_of,
          role_of,
          {.id = "dotnet", .name = ".NET", .advice = kAdvice}};
}

}  // namespace hotprobe::dotnet::rules
