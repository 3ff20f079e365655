using System.Runtime.CompilerServices;
using System.Threading;

namespace Workloads;

static class ThreadChurn
{
    /// <summary>Short threads, one after another, with names too long for the kernel.</summary>
    [Command("thread-churn")]
    static void Start(int cpuMs = 2, int pauseMs = 5)
    {
        int count = 0;
        Threads.Repeat("churn", () => RunThread($"short-lived-worker-number-{count++}", cpuMs), pauseMs);
    }

    /// <summary>A thread that starts one short thread after another, and does the same work itself in between.</summary>
    [Command("thread-parent")]
    static void StartParent() => Threads.Repeat("parent", () =>
    {
        var child = new Thread(() => InChild());
        child.Start();
        child.Join();
        InParent();
    });

    [MethodImpl(Cpu.Distinct)]
    static long InChild() => Cpu.Mix(1_000_000);

    [MethodImpl(Cpu.Distinct)]
    static long InParent() => Cpu.Mix(1_000_000) + 1;

    /// <summary>Answers when the thread has worked, slept and ended.</summary>
    [Command("thread")]
    static void RunThread(string name, int cpuMs, int sleepMs = 0) => Threads.Start(name, () =>
    {
        Work(cpuMs);
        Thread.Sleep(sleepMs);
    }).Join();

    [MethodImpl(Cpu.Distinct)]
    static void Work(int cpuMs)
    {
        long end = Clock.ThreadCpuNs + cpuMs * 1_000_000L;
        while (Clock.ThreadCpuNs < end)
            Cpu.Burn(100_000);
    }
}
