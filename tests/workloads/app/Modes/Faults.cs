using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Workloads;

/// <summary>The faults that hotprobe diagnoses, and healthy code that looks much like them.</summary>
static class Faults
{
    static readonly object gate = new();
    static volatile bool released;
    static int arrived;

    static void AwaitArrivals(int threads)
    {
        while (Volatile.Read(ref arrived) < threads)
            Thread.Sleep(5);
        arrived = 0;
    }

    /// <summary>As the first argument, it keeps the pool unused until a line comes.</summary>
    [Command("use-pool-later")]
    static void UsePoolLater()
    {
        Console.WriteLine("watching");
        Console.OpenStandardInput().ReadByte();
        UsePool();
    }

    /// <summary>As any service has done by the time it serves.</summary>
    [Command("use-pool")]
    static void UsePool() => Task.Delay(1).Wait();

    /// <summary>Every pool thread waits for a task that is queued behind more of the same.</summary>
    [Command("starve")]
    static void Starve(int threads)
    {
        ThreadPool.SetMinThreads(threads, threads);
        ThreadPool.SetMaxThreads(Math.Max(threads, Environment.ProcessorCount), 100);
        for (int i = 0; i < 1000; i++)
            ThreadPool.QueueUserWorkItem(_ => LoadCustomer());
        AwaitArrivals(threads);
    }

    [MethodImpl(Cpu.Distinct)]
    static int LoadCustomer()
    {
        Interlocked.Increment(ref arrived);
        return QueryAsync().Result + 1;
    }

    static async Task<int> QueryAsync()
    {
        await Task.Delay(TimeSpan.FromHours(1));
        return 1;
    }

    /// <summary>The same work, awaited.</summary>
    [Command("await-tasks")]
    static void AwaitTasks()
    {
        for (int i = 0; i < 1000; i++)
            Task.Run(async () => await QueryAsync());
    }

    /// <summary>The threads take turns in one lock, which each holds for that long.</summary>
    [Command("contend")]
    static void Contend(int threads, int holdMs)
    {
        for (int i = 0; i < threads; i++)
            Threads.Repeat($"contender-{i}", () => UpdateStock(gate, holdMs), 1);
    }

    /// <summary>The same, but each has a lock of its own.</summary>
    [Command("own-locks")]
    static void OwnLocks(int threads, int holdMs)
    {
        for (int i = 0; i < threads; i++)
        {
            var own = new object();
            Threads.Repeat($"owner-{i}", () => UpdateStock(own, holdMs), 1);
        }
    }

    [MethodImpl(Cpu.Distinct)]
    static void UpdateStock(object guard, int holdMs)
    {
        lock (guard)
            Thread.Sleep(holdMs);
    }

    /// <summary>Threads that wait for work in Monitor.Wait, or in native code. Neither is a lock.</summary>
    [Command("consumers")]
    static void Consumers(int threads)
    {
        var queue = new object();
        for (int i = 0; i < threads; i++)
        {
            Threads.Repeat($"consumer-{i}", () => AwaitWork(queue));
            Threads.Repeat($"native-{i}", AwaitInNativeCode);
        }
    }

    [MethodImpl(Cpu.Distinct)]
    static void AwaitWork(object queue)
    {
        lock (queue)
            Monitor.Wait(queue);
    }

    [MethodImpl(Cpu.Distinct)]
    static void AwaitInNativeCode() => sleep(3600);

    [DllImport("libc")]
    static extern uint sleep(uint seconds);

    [Command("busy-wait")]
    static void BusyWait(string how) => Threads.Start("poller", how switch
    {
        "flag" => PollFlag,
        "yield" => PollWithYields,
        _ => PollWithSpinWait,
    });

    [MethodImpl(Cpu.Distinct)]
    static void PollFlag()
    {
        while (!released)
        {
        }
    }

    [MethodImpl(Cpu.Distinct)]
    static void PollWithSpinWait()
    {
        while (!released)
            Thread.SpinWait(100);
    }

    [MethodImpl(Cpu.Distinct)]
    static void PollWithYields()
    {
        var spinner = new SpinWait();
        while (!released)
            spinner.SpinOnce(sleep1Threshold: -1);
    }

    [Command("release")]
    static void Release() => released = true;

    /// <summary>Full collections of a heap with many live objects, one after the other.</summary>
    [Command("collect-often")]
    static void CollectOften()
    {
        List<object> live = Enumerable.Range(0, 500_000).Select(_ => new object()).ToList();
        Threads.Repeat("collector", () =>
        {
            GC.Collect();
            GC.KeepAlive(live);
        }, 1);
    }
}
