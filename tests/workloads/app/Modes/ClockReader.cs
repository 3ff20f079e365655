namespace Workloads;

static class ClockReader
{
    /// <summary>Spends its time in an exported function of the C library, and in the vDSO below that.</summary>
    [Command("clock")]
    static void Start() => Threads.Repeat("clock", () => _ = Clock.NowNs);
}
