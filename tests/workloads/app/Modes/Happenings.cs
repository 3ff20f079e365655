using System;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Workloads;

/// <summary>A known amount of everything that the runtime reports as events.</summary>
static class Happenings
{
    static readonly object Gate = new();
    static object? kept;

    [Command("happen")]
    static object Run()
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        MakeParcels(500_000);
        long parcelBytes = GC.GetAllocatedBytesForCurrentThread() - before;
        for (int i = 0; i < 25; i++)
            Refuse();
        long waitedNs = Contend();
        GC.Collect(1);
        GC.Collect(2);
        Till.Log.Sold("tea \u00e9\u001b[2J", 3, 4.5);
        Till.Log.Write("Basket", new { Owner = "ann", Total = new { Cents = 1250L } });
        return new { parcel_bytes = parcelBytes, throws = 25, waited_ns = waitedNs };
    }

    [MethodImpl(Cpu.Distinct)]
    static void MakeParcels(int count)
    {
        for (int i = 0; i < count; i++)
            kept = new Parcel();
    }

    [MethodImpl(Cpu.Distinct)]
    static void Refuse()
    {
        try
        {
            throw new RefusedException();
        }
        catch (RefusedException)
        {
        }
    }

    static long Contend()
    {
        long waitedNs = 0;
        Thread waiter;
        lock (Gate)
        {
            long contentions = Monitor.LockContentionCount;
            waiter = Threads.Start("waiter", () => waitedNs = WaitAtGate());
            while (Monitor.LockContentionCount == contentions || (waiter.ThreadState & ThreadState.WaitSleepJoin) == 0)
                Thread.Sleep(1);
            Thread.Sleep(200);
        }
        waiter.Join();
        return waitedNs;
    }

    [MethodImpl(Cpu.Distinct)]
    static long WaitAtGate()
    {
        long start = Clock.NowNs;
        lock (Gate)
            return Clock.NowNs - start;
    }

    sealed class Parcel
    {
        public long A = 1, B = 2, C = 3, D = 4, E = 5, F = 6, G = 7, H = 8, I = 9, J = 10;
    }

    sealed class RefusedException : Exception
    {
    }

    [EventSource(Name = "Workloads-Till")]
    sealed class Till : EventSource
    {
        public static readonly Till Log = new();

        [Event(1)]
        public void Sold(string item, int count, double price) => WriteEvent(1, item, count, price);
    }
}
