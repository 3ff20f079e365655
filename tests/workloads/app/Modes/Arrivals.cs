using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Workloads;

/// <summary>Jobs of three steps, 40/40/20 with the second in native code, that start as requests do.</summary>
static unsafe class Arrivals
{
    const int BufferBytes = 1 << 18;
    static readonly IntPtr Buffer = Marshal.AllocHGlobal(BufferBytes);
    static readonly long[] CpuNs = new long[3];
    static long rounds, fills;

    /// <summary>`how` is fixed, random or saturated. A job takes `workUs` of CPU.</summary>
    [Command("arrivals")]
    static void Start(string how, int periodUs = 10_000, int workUs = 3000)
    {
        Calibrate(workUs);
        var random = new Random(1);
        long nextNs = Clock.NowNs;
        Threads.Repeat("arrivals", () =>
        {
            if (how != "saturated")
            {
                // Like a client at a fixed rate, it keeps to its grid when it falls behind.
                do
                    nextNs += (long)(periodUs * 1000L * (how == "random" ? -Math.Log(1 - random.NextDouble()) : 1));
                while (how == "fixed" && nextNs < Clock.NowNs);
                SleepUntil(nextNs);
            }
            RunJob();
        });
    }

    /// <summary>CPU nanoseconds so far, by the name that a profile should give each step.</summary>
    [Command("arrivals-truth")]
    static object Truth() => new Dictionary<string, long>
    {
        ["Workloads.Arrivals.First"] = Interlocked.Read(ref CpuNs[0]),
        ["Workloads.Arrivals.Second"] = Interlocked.Read(ref CpuNs[1]),
        ["Workloads.Arrivals.Third"] = Interlocked.Read(ref CpuNs[2]),
    };

    /// <summary>For a job that something else starts.</summary>
    [Command("arrivals-calibrate")]
    static void Calibrate(int workUs)
    {
        Second(10);
        long start = Clock.ThreadCpuNs;
        First(10_000_000);
        long middle = Clock.ThreadCpuNs;
        Second(1000);
        fills = Math.Max(1, 1000L * workUs * 400 / (Clock.ThreadCpuNs - middle));
        rounds = 10_000_000L * workUs * 400 / (middle - start);
    }

    [MethodImpl(Cpu.Distinct)]
    public static void RunJob()
    {
        long start = Clock.ThreadCpuNs;
        First(rounds);
        long afterFirst = Clock.ThreadCpuNs;
        Second(fills);
        long afterSecond = Clock.ThreadCpuNs;
        Third(rounds / 2);
        Interlocked.Add(ref CpuNs[2], Clock.ThreadCpuNs - afterSecond);
        Interlocked.Add(ref CpuNs[1], afterSecond - afterFirst);
        Interlocked.Add(ref CpuNs[0], afterFirst - start);
    }

    [MethodImpl(Cpu.Distinct)]
    static long First(long count) => Cpu.Mix(count);

    [MethodImpl(Cpu.Distinct)]
    static void Second(long count)
    {
        for (int i = 0; i < count; i++)
            memset(Buffer, i, (IntPtr)BufferBytes);
    }

    [MethodImpl(Cpu.Distinct)]
    static long Third(long count) => Cpu.Mix(count) + 1;

    static void SleepUntil(long ns)
    {
        const int Monotonic = 1, Absolute = 1;
        long* time = stackalloc long[] { ns / 1_000_000_000, ns % 1_000_000_000 };
        clock_nanosleep(Monotonic, Absolute, time, null);
    }

    [DllImport("libc")]
    static extern IntPtr memset(IntPtr buffer, int value, IntPtr size);

    [DllImport("libc")]
    static extern int clock_nanosleep(int clock, int flags, long* time, long* rest);
}
