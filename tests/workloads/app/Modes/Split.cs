using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Workloads;

/// <summary>One thread that divides its CPU time 60/30/10 between three methods, and measures that it did.</summary>
static unsafe class Split
{
    sealed class Phase
    {
        public readonly Func<int, long> Method;
        public readonly double Share;
        public long CpuNs;
        public double NsPerCall = 1e6;

        public Phase(Func<int, long> method, double share) => (Method, Share) = (method, share);
    }

    const int BufferBytes = 1 << 16;
    static readonly IntPtr Buffer = Marshal.AllocHGlobal(BufferBytes);
    static readonly object[] Kept = new object[64];
    static Phase[] phases = Array.Empty<Phase>();

    [Command("split")]
    static void Start(string kind)
    {
        phases = kind switch
        {
            "leaves" => new Phase[] { new(LeafSixty, 0.6), new(LeafThirty, 0.3), new(LeafTen, 0.1) },
            "mixed" => new Phase[] { new(Loop, 0.6), new(Allocate, 0.3), new(CallNative, 0.1) },
            _ => throw new ArgumentException(kind),
        };
        Threads.Start("split", Drive);
    }

    /// <summary>CPU nanoseconds so far, by the name that a profile should give each method.</summary>
    [Command("truth")]
    static object Truth() => phases.ToDictionary(
        phase => $"{typeof(Split).FullName}.{phase.Method.Method.Name}", phase => Interlocked.Read(ref phase.CpuNs));

    [MethodImpl(Cpu.Distinct)]
    static void Drive()
    {
        // Rounds of random length cannot fall into step with a sampler.
        var random = new Random(1);
        while (true)
        {
            int roundNs = random.Next(10_000_000, 30_000_000);
            foreach (Phase phase in phases)
            {
                // The clock is read only between phases, since its own time would count as theirs.
                int calls = 1 + (int)(roundNs * phase.Share / phase.NsPerCall);
                long start = Clock.ThreadCpuNs;
                for (int i = 0; i < calls; i++)
                    phase.Method(1000);
                long spent = Clock.ThreadCpuNs - start;
                phase.NsPerCall += ((double)spent / calls - phase.NsPerCall) / 2;
                Interlocked.Add(ref phase.CpuNs, spent);
            }
        }
    }

    // Straight-line code has no safe point, so a sampler that suspends the runtime never sees these three.
    [MethodImpl(Cpu.Distinct)]
    static long LeafSixty(int seed) => Divide64(seed);

    [MethodImpl(Cpu.Distinct)]
    static long LeafThirty(int seed) => Divide64(seed + 1);

    [MethodImpl(Cpu.Distinct)]
    static long LeafTen(int seed) => Divide64(seed + 2);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static long Divide64(double x) => (long)Divide16(Divide16(Divide16(Divide16(x))));

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static double Divide16(double x) => Divide4(Divide4(Divide4(Divide4(x))));

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static double Divide4(double x) =>
        Math.Sqrt(3 / Math.Sqrt(5 / Math.Sqrt(7 / Math.Sqrt(11 / Math.Sqrt(3 / Math.Sqrt(5 / Math.Sqrt(7 / Math.Sqrt(11 / x))))))));

    [MethodImpl(Cpu.Distinct)]
    static long Loop(int rounds) => Cpu.Mix(rounds * 2);

    [MethodImpl(Cpu.Distinct)]
    static long Allocate(int bytes)
    {
        for (int i = 0; i < Kept.Length; i++)
            Kept[i] = new byte[bytes / 8];
        return Kept.Length;
    }

    [MethodImpl(Cpu.Distinct)]
    static long CallNative(int value) => (long)memset(Buffer, value, (IntPtr)BufferBytes) + 1;

    [DllImport("libc")]
    static extern IntPtr memset(IntPtr buffer, int value, IntPtr size);
}
