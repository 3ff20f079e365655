using System.Threading;

namespace Workloads;

/// <summary>A thread spins until another wakes up and releases it, which a suspended runtime does not let it do.</summary>
static class SpinHandOver
{
    static volatile bool released;

    [Command("spin-hand-over")]
    static void Start(int spinMs = 5, int pauseMs = 50)
    {
        var asked = new AutoResetEvent(false);
        Threads.Repeat("releaser", () =>
        {
            asked.WaitOne();
            Thread.Sleep(spinMs);
            released = true;
        });
        Threads.Repeat("spinner", () =>
        {
            released = false;
            asked.Set();
            while (!released)
                Thread.SpinWait(20);
        }, pauseMs);
    }
}
