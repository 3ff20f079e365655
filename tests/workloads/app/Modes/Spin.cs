using System.Runtime.CompilerServices;
using System.Threading;

namespace Workloads;

/// <summary>Threads that do nothing but count their work.</summary>
static class Spin
{
    static long units;

    [Command("spin")]
    static void Start(int threads = 1)
    {
        for (int i = 0; i < threads; i++)
            Threads.Start($"spinner-{i}", Forever);
    }

    [Command("work")]
    static object Work() => new { units = Interlocked.Read(ref units), now_ns = Clock.NowNs };

    [MethodImpl(Cpu.Distinct)]
    static void Forever()
    {
        while (true)
        {
            Cpu.Burn(10_000);
            Interlocked.Increment(ref units);
        }
    }
}
