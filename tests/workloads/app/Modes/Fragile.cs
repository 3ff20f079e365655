using System;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Workloads;

/// <summary>Code that a signal or a suspension would harm, and the counts that show it.</summary>
static unsafe class Fragile
{
    const int Eintr = 4;
    static long calls, interrupted;
    static SuspensionCounter? suspensions;

    /// <summary>Threads that work for a moment and then block, in calls that nobody retries.</summary>
    [Command("unretried-calls")]
    static void StartCalls(int workRounds = 20_000)
    {
        int epoll = epoll_create1(0);
        void Repeat(Func<int> call) => Threads.Repeat("unretried", () =>
        {
            Cpu.Burn(workRounds);
            if (call() < 0 && Marshal.GetLastWin32Error() == Eintr)
                Interlocked.Increment(ref interrupted);
            Interlocked.Increment(ref calls);
        });
        Repeat(() =>
        {
            long* time = stackalloc long[] { 0, 20_000 };
            return nanosleep(time, null);
        });
        Repeat(() => poll(null, 0, 1));
        Repeat(() =>
        {
            byte* events = stackalloc byte[64];
            return epoll_wait(epoll, events, 1, 1);
        });
    }

    [Command("interrupted")]
    static object Interrupted() => new { calls = Interlocked.Read(ref calls), interrupted = Interlocked.Read(ref interrupted) };

    /// <summary>A thread that computes with only that many bytes of its stack left.</summary>
    [Command("stack-edge")]
    static void StartAtEdge(int bytesLeft) => new Thread(() =>
    {
        long end = LowestStackAddress();
        Descend(end + 100_000); // so that nothing is left to compile down there
        while (true)
            Descend(end + bytesLeft);
    }, 256 << 10)
    { IsBackground = true }.Start();

    [MethodImpl(Cpu.Distinct)]
    static long Descend(long lowest)
    {
        long local = 1;
        return (long)&local > lowest ? Descend(lowest) + 1 : Cpu.Mix(3_000_000);
    }

    static long LowestStackAddress()
    {
        byte* attributes = stackalloc byte[128];
        long address, size;
        pthread_getattr_np(pthread_self(), attributes);
        pthread_attr_getstack(attributes, &address, &size);
        return address;
    }

    /// <summary>A native thread with the smallest stack there is, which computes near its end.</summary>
    [Command("small-native-thread")]
    static void StartSmallNativeThread(string library) =>
        ((delegate* unmanaged[Cdecl]<void>)NativeLibrary.GetExport(NativeLibrary.Load(library), "start_small_thread"))();

    /// <summary>As after a change of user, or with file capabilities: root then owns most of /proc/self.</summary>
    [Command("not-dumpable")]
    static int BecomeNotDumpable()
    {
        const int SetDumpable = 4;
        return prctl(SetDumpable, 0);
    }

    sealed class SuspensionCounter : EventListener
    {
        public long Collections, Others;

        protected override void OnEventSourceCreated(EventSource source)
        {
            if (source.Name == "Microsoft-Windows-DotNETRuntime")
                EnableEvents(source, EventLevel.Informational, (EventKeywords)1);
        }

        protected override void OnEventWritten(EventWrittenEventArgs written)
        {
            if (written.EventName?.StartsWith("GCSuspendEEBegin") == true)
                Interlocked.Increment(ref Convert.ToInt32(written.Payload![0]) is 1 or 6 ? ref Collections : ref Others);
        }
    }

    /// <summary>The runtime's suspensions since the first call, but for those of collections.</summary>
    [Command("suspensions")]
    static long CountSuspensions()
    {
        suspensions ??= new SuspensionCounter();
        // Events come in order, so all earlier ones are in once that of a collection is.
        long before = Interlocked.Read(ref suspensions.Collections);
        GC.Collect();
        while (Interlocked.Read(ref suspensions.Collections) == before)
            Thread.Sleep(10);
        return Interlocked.Read(ref suspensions.Others);
    }

    [DllImport("libc", SetLastError = true)]
    static extern int nanosleep(long* time, long* rest);

    [DllImport("libc", SetLastError = true)]
    static extern int poll(void* descriptors, long count, int timeoutMs);

    [DllImport("libc", SetLastError = true)]
    static extern int epoll_wait(int epoll, void* events, int count, int timeoutMs);

    [DllImport("libc")]
    static extern int prctl(int option, long value);

    [DllImport("libc")]
    static extern int epoll_create1(int flags);

    [DllImport("libc")]
    static extern long pthread_self();

    [DllImport("libpthread.so.0")]
    static extern int pthread_getattr_np(long thread, void* attributes);

    [DllImport("libpthread.so.0")]
    static extern int pthread_attr_getstack(void* attributes, long* address, long* size);
}
