using System;
using System.Reflection.Emit;
using System.Threading;

namespace Workloads;

static class Ladder
{
    static readonly DynamicMethod[] Rungs = new DynamicMethod[130];

    /// <summary>A thread that sleeps in turn 60 and 130 distinct methods deep, and counts its climbs.</summary>
    [Command("ladder")]
    static void Start()
    {
        for (int i = Rungs.Length - 1; i >= 0; i--)
        {
            Rungs[i] = new DynamicMethod($"Rung{i + 1}", typeof(int), new[] { typeof(int) });
            ILGenerator il = Rungs[i].GetILGenerator();
            Label rest = il.DefineLabel();
            if (i + 1 < Rungs.Length)
            {
                il.Emit(OpCodes.Ldarg_0);
                il.Emit(OpCodes.Ldc_I4, i + 1);
                il.Emit(OpCodes.Beq, rest);
                il.Emit(OpCodes.Ldarg_0);
                il.Emit(OpCodes.Call, Rungs[i + 1]);
                il.Emit(OpCodes.Ldc_I4_1); // rules out a tail call
                il.Emit(OpCodes.Add);
                il.Emit(OpCodes.Ret);
            }
            il.MarkLabel(rest);
            il.Emit(OpCodes.Ldc_I4, 25);
            il.Emit(OpCodes.Call, typeof(Thread).GetMethod("Sleep", new[] { typeof(int) })!);
            il.Emit(OpCodes.Ldc_I4_0);
            il.Emit(OpCodes.Ret);
        }
        var climb = (Func<int, int>)Rungs[0].CreateDelegate(typeof(Func<int, int>));
        climb(Rungs.Length);
        Threads.Repeat("ladder", () =>
        {
            climb(60);
            climb(Rungs.Length);
            Interlocked.Increment(ref climbs);
        });
    }

    static long climbs;

    [Command("climbs")]
    static long Climbs() => Interlocked.Read(ref climbs);
}
