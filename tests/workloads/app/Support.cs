using System;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Workloads;

static class Threads
{
    /// <summary>Returns once the thread runs.</summary>
    public static Thread Start(string name, Action body)
    {
        using var started = new SemaphoreSlim(0);
        var thread = new Thread(() =>
        {
            started.Release();
            body();
        })
        { Name = name, IsBackground = true };
        thread.Start();
        started.Wait();
        return thread;
    }

    public static Thread Repeat(string name, Action body, int pauseMs = 0) => Start(name, () =>
    {
        while (true)
        {
            body();
            if (pauseMs > 0)
                Thread.Sleep(pauseMs);
        }
    });
}

static class Clock
{
    const int Monotonic = 1;
    const int ThreadCpu = 3;

    public static long NowNs => Read(Monotonic);
    public static long ThreadCpuNs => Read(ThreadCpu);

    static unsafe long Read(int clock)
    {
        long* time = stackalloc long[2];
        clock_gettime(clock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    [DllImport("libc")]
    static extern unsafe int clock_gettime(int clock, long* time);
}

static class Cpu
{
    /// <summary>For a method that must have a frame of its own, and the same code from its first call on.</summary>
    public const MethodImplOptions Distinct = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;

    /// <summary>About a nanosecond a round, spent in the caller if that is optimised.</summary>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static long Mix(long rounds)
    {
        long value = rounds;
        for (long i = 0; i < rounds; i++)
            value = value * 6364136223846793005 + i;
        return value;
    }

    [MethodImpl(Distinct)]
    public static long Burn(long rounds) => Mix(rounds);

    /// <summary>Emits the body of a `long F(long rounds)` that counts down to zero.</summary>
    public static void EmitCountdown(ILGenerator il)
    {
        Label again = il.DefineLabel();
        il.MarkLabel(again);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I8, 1L);
        il.Emit(OpCodes.Sub);
        il.Emit(OpCodes.Dup);
        il.Emit(OpCodes.Starg_S, (byte)0);
        il.Emit(OpCodes.Brtrue, again);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ret);
    }

    public static Func<long, long> DynamicCountdown(string name)
    {
        var method = new DynamicMethod(name, typeof(long), new[] { typeof(long) });
        EmitCountdown(method.GetILGenerator());
        return (Func<long, long>)method.CreateDelegate(typeof(Func<long, long>));
    }
}
