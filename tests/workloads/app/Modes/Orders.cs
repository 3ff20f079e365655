using System.Runtime.CompilerServices;

namespace Workloads;

/// <summary>A service that is mostly idle, and whose next version can be made slower.</summary>
static class Orders
{
    [Command("orders")]
    static void Start(int auditMs) => Threads.Repeat("orders", () =>
    {
        Price(8);
        Audit(auditMs);
    }, 100);

    [MethodImpl(Cpu.Distinct)]
    static long Price(int cpuMs) => Work(cpuMs);

    [MethodImpl(Cpu.Distinct)]
    static long Audit(int cpuMs) => Work(cpuMs);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static long Work(int cpuMs)
    {
        long sum = 0;
        for (long end = Clock.ThreadCpuNs + cpuMs * 1_000_000L; Clock.ThreadCpuNs < end;)
            sum += Cpu.Mix(200_000);
        return sum;
    }
}
