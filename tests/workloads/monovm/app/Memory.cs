using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Phone.Memory;

sealed class LeakyPage
{
    public readonly byte[] Pixels = new byte[1000];
}

sealed class Scrap
{
    public long A, B, C;
}

sealed class Finalizable
{
    public static int Finalized;

    ~Finalizable() => Finalized++;
}

static class Pages
{
    static readonly List<LeakyPage> Cache = new();
    static object last;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Leak() => Cache.Add(new LeakyPage());

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void MakeGarbage() => last = new Scrap { A = 1, B = 2, C = last == null ? 0 : 3 };

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void PinAndFree() => GCHandle.Alloc(new byte[16], GCHandleType.Pinned).Free();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void DropFinalizable() => _ = new Finalizable();
}
