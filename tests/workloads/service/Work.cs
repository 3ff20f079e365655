using System.Runtime.CompilerServices;

namespace Service;

/// <summary>Each method but Audit serves one route, so a stack shows which request it truly belongs to.</summary>
public static class Work
{
    const MethodImplOptions Distinct = MethodImplOptions.NoInlining;

    [MethodImpl(Distinct)] public static int Order() => Sort() + 1;
    [MethodImpl(Distinct)] public static int OrderAtOnce() => Sort() + 2;
    [MethodImpl(Distinct)] public static int User() => Sort() + 3;
    [MethodImpl(Distinct)] public static int Product() => Sort() + 4;
    [MethodImpl(Distinct)] public static int Home() => Sort() + 5;
    [MethodImpl(Distinct)] public static int Basket() => Sort() + 6;
    [MethodImpl(Distinct)] public static int Quote() => Sort() + 7;
    [MethodImpl(Distinct)] public static int Part() => Sort() + 8;
    [MethodImpl(Distinct)] public static int Row() => Sort() + 9;
    [MethodImpl(Distinct)] public static int Raw() => Sort() + 10;
    [MethodImpl(Distinct)] public static int Unawaited() => Sort(6000) + 12;
    [MethodImpl(Distinct)] public static int Answer() => Sort(20000) + 13;
    [MethodImpl(Distinct)] public static int Audit() => Sort(30) + 11;

    // It allocates, and runs generic code of the framework and native code.
    static int Sort(int count = 600) =>
        Enumerable.Range(0, count).Select(i => (i * 7919 % 1000).ToString()).OrderBy(text => text).Distinct().Count();
}
