using System;
using System.Runtime.CompilerServices;

namespace Workloads;

/// <summary>Methods without a frame pointer, further up the stack than a sample copies whole.</summary>
static class FarFrames
{
    static long sum;

    [Command("far-frames")]
    static void Start() => Threads.Start("far-frames", Outer);

    [MethodImpl(Cpu.Distinct)]
    static void Outer()
    {
        Loop();
        sum++;
    }

    [MethodImpl(Cpu.Distinct)]
    static void Loop()
    {
        for (long i = 0; i >= 0; i++)
            sum += Narrow() + Wide();
    }

    [MethodImpl(Cpu.Distinct)]
    static long Narrow() => Leaf(ref sum) + 1;

    // Its local keeps its return address far from the frame record of its callee.
    [MethodImpl(Cpu.Distinct)]
    static long Wide()
    {
        (long, Guid, Guid, Guid, Guid) local = default;
        return Leaf(ref local.Item1) + 1;
    }

    [MethodImpl(Cpu.Distinct)]
    static unsafe long Leaf(ref long value)
    {
        byte* block = stackalloc byte[64 << 10];
        Cpu.Burn(100_000);
        return block[0] + value;
    }
}
