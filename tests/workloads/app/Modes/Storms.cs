using System;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Workloads;

/// <summary>Far more of what the runtime reports as events than a budget allows.</summary>
static class Storms
{
    static readonly object Gate = new();
    static object? kept;

    /// <summary>Three of four throws come from Often. Without a pause, it does nothing else.</summary>
    [Command("throw-storm")]
    static long Throw(int milliseconds, int roundsBetweenPauses = 0)
    {
        long thrown = 0;
        for (long end = Clock.NowNs + milliseconds * 1_000_000L, round = 1; Clock.NowNs < end; round++)
        {
            for (int i = 0; i < 4; i++, thrown++)
            {
                try
                {
                    _ = i == 0 ? Seldom() : Often();
                }
                catch (InvalidOperationException)
                {
                }
            }
            if (roundsBetweenPauses > 0 && round % roundsBetweenPauses == 0)
                Thread.Sleep(1);
        }
        return thrown;
    }

    /// <summary>Answers with the bytes.</summary>
    [Command("alloc-storm")]
    static long Allocate(int milliseconds)
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        for (long end = Clock.NowNs + milliseconds * 1_000_000L; Clock.NowNs < end;)
            kept = new byte[50_000];
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    /// <summary>Answers with the number of contended waits.</summary>
    [Command("lock-storm")]
    static long Contend(int milliseconds)
    {
        long before = Monitor.LockContentionCount;
        long end = Clock.NowNs + milliseconds * 1_000_000L;
        var threads = new Thread[4];
        for (int i = 0; i < threads.Length; i++)
            threads[i] = Threads.Start("lock-storm", () => TakeTurns(end));
        foreach (Thread thread in threads)
            thread.Join();
        return Monitor.LockContentionCount - before;
    }

    /// <summary>Answers with the number of collections.</summary>
    [Command("gc-storm")]
    static long Collect(int milliseconds)
    {
        long count = 0;
        for (long end = Clock.NowNs + milliseconds * 1_000_000L; Clock.NowNs < end; count++)
            GC.Collect(0);
        return count;
    }

    /// <summary>Answers with the number of methods that it has compiled.</summary>
    [Command("jit-storm")]
    static long Compile(int milliseconds)
    {
        long count = 0;
        for (long end = Clock.NowNs + milliseconds * 1_000_000L; Clock.NowNs < end; count++)
        {
            var method = new DynamicMethod("Stormy", typeof(void), null);
            method.GetILGenerator().Emit(OpCodes.Ret);
            ((Action)method.CreateDelegate(typeof(Action)))();
        }
        return count;
    }

    [MethodImpl(Cpu.Distinct)]
    static void TakeTurns(long endNs)
    {
        while (Clock.NowNs < endNs)
        {
            lock (Gate)
                Thread.Sleep(1);
            Thread.Sleep(1);
        }
    }

    [MethodImpl(Cpu.Distinct)]
    static int Often() => throw new InvalidOperationException();

    [MethodImpl(Cpu.Distinct)]
    static int Seldom() => throw new InvalidOperationException();
}
