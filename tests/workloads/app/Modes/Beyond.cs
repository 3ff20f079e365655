using System;
using System.Diagnostics.Tracing;
using System.IO;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Workloads;

/// <summary>Work that happens outside of the application's own code.</summary>
static class Beyond
{
    const int Sigprof = 27;

    /// <summary>Spends nearly all its time in the kernel.</summary>
    [Command("read-zeros")]
    static void StartReading()
    {
        var zeros = new FileStream("/dev/zero", FileMode.Open, FileAccess.Read, FileShare.ReadWrite, 1);
        var buffer = new byte[1 << 20];
        Threads.Repeat("read-zeros", () => ReadZeros(zeros, buffer));
    }

    [MethodImpl(Cpu.Distinct)]
    static int ReadZeros(Stream zeros, byte[] buffer) => zeros.Read(buffer) + 1;

    /// <summary>Spends its time in a precompiled assembly that nothing else loads.</summary>
    [Command("big-numbers")]
    static void StartBigNumbers() => Threads.Repeat("big-numbers", () => BigInteger.Pow(7, 5000).ToString());

    /// <summary>Gives SIGPROF a handler, as another sampling profiler would.</summary>
    [Command("take-sigprof")]
    static void TakeSigprof() => signal(Sigprof, NativeLibrary.GetExport(NativeLibrary.Load("libc.so.6"), "getpid"));

    /// <summary>Needs EventPipe's lock, as the first use of many libraries does.</summary>
    [Command("event-source")]
    static void MakeEventSource() => new EventSource("Workloads-Passing").Dispose();

    [DllImport("libc")]
    static extern IntPtr signal(int number, IntPtr handler);
}
