using System;
using System.Runtime.CompilerServices;

namespace Workloads;

static class Garbage
{
    /// <summary>Keeps replacing parts of a live heap, so that every generation is collected.</summary>
    [Command("garbage")]
    static void Start(int liveMegabytes = 16, int pauseMs = 0)
    {
        var live = new byte[liveMegabytes * 4096][];
        var random = new Random(1);
        Threads.Repeat("garbage", () => Replace(live, random), pauseMs);
    }

    [MethodImpl(Cpu.Distinct)]
    static void Replace(byte[][] live, Random random)
    {
        for (int i = 0; i < 10_000; i++)
            live[random.Next(live.Length)] = new byte[232];
    }
}
