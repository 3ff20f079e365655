using System.Runtime.CompilerServices;
using System.Threading;

namespace Workloads;

static class Sleepers
{
    /// <summary>With a period, each thread wakes that often and goes back to sleep.</summary>
    [Command("sleepers")]
    static void Start(int threads, int periodMs = Timeout.Infinite)
    {
        for (int i = 0; i < threads; i++)
            Threads.Start($"sleeper-{i}", () => Doze(periodMs));
    }

    [MethodImpl(Cpu.Distinct)]
    static void Doze(int periodMs)
    {
        while (true)
            Thread.Sleep(periodMs);
    }
}
