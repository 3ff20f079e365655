using System.Runtime.CompilerServices;
using System.Threading;

namespace Workloads;

static class Deep
{
    /// <summary>A thread that spins below exactly `depth` frames of Descend.</summary>
    [Command("deep")]
    static void Start(int depth)
    {
        var arrived = new SemaphoreSlim(0);
        Threads.Start("deep", () => Descend(depth, arrived));
        arrived.Wait();
    }

    [MethodImpl(Cpu.Distinct)]
    static unsafe long Descend(int depth, SemaphoreSlim arrived)
    {
        // Frames of a realistic size, so that a deep stack outgrows any fixed copy. This also rules out a tail call.
        long* locals = stackalloc long[16];
        locals[depth % 16] = depth > 1 ? Descend(depth - 1, arrived) : Bottom(arrived);
        return locals[0];
    }

    [MethodImpl(Cpu.Distinct)]
    static long Bottom(SemaphoreSlim arrived)
    {
        arrived.Release();
        while (true)
            Cpu.Burn(100_000);
    }
}
