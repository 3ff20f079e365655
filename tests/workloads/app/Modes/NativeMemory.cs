using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Workloads;

static class NativeMemory
{
    const int PageBytes = 4096;

    /// <summary>Keeps that many megabytes outside the GC heap. Then it uses more for a moment, and frees that.</summary>
    [Command("leak-native")]
    static void Leak(int megabytes)
    {
        for (int i = 0; i < megabytes; i++)
        {
            Keep(1 << 20);
            Thread.Sleep(10);
        }
        UseAndFree(34 << 20); // malloc gives a block of this size back at once
    }

    [Command("churn-native")]
    static void StartChurn(int depth) => Threads.Repeat("churner", () => Descend(depth));

    [MethodImpl(Cpu.Distinct)]
    static int Descend(int depth)
    {
        if (depth > 1)
            return Descend(depth - 1) + 1;
        while (true)
            Churn();
    }

    [MethodImpl(Cpu.Distinct)]
    static void Churn()
    {
        for (int bytes = 16; bytes <= 1 << 20; bytes *= 2)
            Marshal.FreeHGlobal(Marshal.AllocHGlobal(bytes));
    }

    [MethodImpl(Cpu.Distinct)]
    static void Keep(int bytes)
    {
        IntPtr block = Marshal.AllocHGlobal(bytes);
        for (int at = 0; at < bytes; at += PageBytes)
            Marshal.WriteByte(block, at, 1);
    }

    [MethodImpl(Cpu.Distinct)]
    static void UseAndFree(int bytes)
    {
        IntPtr block = Marshal.AllocHGlobal(bytes);
        for (int at = 0; at < bytes; at += PageBytes)
            Marshal.WriteByte(block, at, 1);
        Marshal.FreeHGlobal(block);
    }
}
