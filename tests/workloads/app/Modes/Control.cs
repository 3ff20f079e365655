using System;
using System.Runtime;
using System.Threading;
using System.Threading.Tasks;

namespace Workloads;

static class Control
{
    /// <summary>Needs the JIT, the thread pool and a suspension of the runtime, so any of them stuck shows.</summary>
    [Command("ping")]
    static string Ping()
    {
        Task.Run(() => Cpu.DynamicCountdown("Ping")(1)).Wait();
        GC.Collect(0);
        return "pong";
    }

    [Command("gc")]
    static object Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
        return new { server = GCSettings.IsServerGC, live_bytes = GC.GetTotalMemory(true) };
    }

    [Command("exit-after")]
    static void ExitAfter(int milliseconds, int status = 0) => Threads.Start("exit", () =>
    {
        Thread.Sleep(milliseconds);
        Environment.Exit(status);
    });
}
