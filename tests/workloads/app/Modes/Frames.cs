using System.Runtime.CompilerServices;

namespace Workloads;

/// <summary>Methods that a plain frame-pointer walk gets wrong: two without a frame, under a recompiled loop.</summary>
static class Frames
{
    static long sum;

    [Command("odd-frames")]
    static void Start() => Threads.Start("odd-frames", Outer);

    [MethodImpl(Cpu.Distinct)]
    static void Outer()
    {
        Loop();
        sum++;
    }

    // Entered once, so from .NET 7 on it is optimised by on-stack replacement.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Loop()
    {
        for (long i = 0; i >= 0; i++)
            sum += Middle(i);
    }

    [MethodImpl(Cpu.Distinct)]
    static long Middle(long i) => Leaf(i) + 1;

    [MethodImpl(Cpu.Distinct)]
    static long Leaf(long i) => i * i / (i | 1);
}
