using System;
using System.Threading;

namespace Workloads;

/// <summary>Sees stalls from inside: a thread that wakes every few milliseconds, and needs the runtime to do so.</summary>
static class Heartbeat
{
    static readonly object Gate = new();
    static long lastNs;
    static long longestNs;
    static long lostNs;

    [Command("heartbeat")]
    static void Start()
    {
        lastNs = Clock.NowNs;
        Threads.Repeat("heartbeat", Beat, pauseMs: 5);
    }

    /// <summary>The longest time without a beat since the last question.</summary>
    [Command("heartbeat-gap")]
    static long TakeLongestNs()
    {
        lock (Gate)
        {
            Beat();
            return Interlocked.Exchange(ref longestNs, 0);
        }
    }

    /// <summary>All the time in gaps of a tenth of a second or more, since the last question.</summary>
    [Command("heartbeat-lost")]
    static long TakeLostNs()
    {
        Beat();
        return Interlocked.Exchange(ref lostNs, 0);
    }

    /// <summary>For a process that nobody can ask, as one that hotprobe has started.</summary>
    [Command("heartbeat-until")]
    static void ReportAndExit(int milliseconds) => Threads.Start("heartbeat-until", () =>
    {
        Thread.Sleep(milliseconds);
        Console.Error.WriteLine($"heartbeat-gap {TakeLongestNs()}");
        Environment.Exit(0);
    });

    static void Beat()
    {
        lock (Gate)
        {
            long now = Clock.NowNs;
            longestNs = Math.Max(longestNs, now - lastNs);
            if (now - lastNs >= 100_000_000)
                Interlocked.Add(ref lostNs, now - lastNs);
            lastNs = now;
        }
    }
}
