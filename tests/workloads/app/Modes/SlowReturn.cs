using System.Runtime.CompilerServices;
using System.Threading;

namespace Workloads;

/// <summary>A method that the runtime cannot stop: to suspend its thread, it has to wait for the return.</summary>
static class SlowReturn
{
    // Enough for a call to outlast a scheduler tick, so that samples meet a suspension even on one core.
    const int BlockBytes = 32 << 20;

    static long sum;

    [Command("slow-return")]
    static void Start() => new Thread(Outer, 2 * BlockBytes) { IsBackground = true }.Start();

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
            sum += Middle(BlockBytes);
    }

    [MethodImpl(Cpu.Distinct)]
    static long Middle(int bytes) => Leaf(bytes) + 1;

    // The time goes into clearing the block, in a loop that has no safe point.
    [MethodImpl(Cpu.Distinct)]
    static unsafe long Leaf(int bytes)
    {
        byte* block = stackalloc byte[bytes];
        return block[bytes - 1];
    }
}
