using System;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Workloads;

/// <summary>Threads that wait for a lock which is never given up.</summary>
static class Gates
{
    static readonly object Gate = new();

    /// <summary>System.Threading.Lock is newer than the runtime that this is built for.</summary>
    [Command("wait-for-ever")]
    static void Start(string kind)
    {
        Action enter = () => Monitor.Enter(Gate);
        if (kind == "Lock")
        {
            object gate = Activator.CreateInstance(Type.GetType("System.Threading.Lock", true)!)!;
            enter = (Action)Delegate.CreateDelegate(typeof(Action), gate, "Enter");
        }
        enter();
        long contentions = Monitor.LockContentionCount;
        Threads.Start("waiter", kind == "Lock" ? () => WaitForLock(enter) : WaitForMonitor);
        while (Monitor.LockContentionCount == contentions)
            Thread.Sleep(1);
    }

    [MethodImpl(Cpu.Distinct)]
    static void WaitForLock(Action enter)
    {
        enter();
        GC.KeepAlive(enter);
    }

    [MethodImpl(Cpu.Distinct)]
    static void WaitForMonitor()
    {
        lock (Gate) // waits
            GC.KeepAlive(Gate);
    }
}
