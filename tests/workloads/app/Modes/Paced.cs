using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Threading;

namespace Workloads;

/// <summary>A lightly loaded service: ten bursts of work a second, which add up to a share of one core.</summary>
static class Paced
{
    [Command("paced")]
    static void Start(double share)
    {
        long goalNs = 0;
        Threads.Repeat("paced", () =>
        {
            goalNs += (long)(share * 100_000_000);
            while (Clock.ThreadCpuNs < goalNs)
                Serve();
            Thread.Sleep((int)((1 - share) * 100));
        });
    }

    [MethodImpl(Cpu.Distinct)]
    static void Serve()
    {
        var lines = Enumerable.Range(1, 200).Select(i => new { sku = $"SKU-{i * 7919 % 1000}", price = i * 1.25m });
        GC.KeepAlive(JsonSerializer.Serialize(lines.OrderBy(line => line.sku, StringComparer.Ordinal).ToArray()));
    }
}
