using System;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading;

namespace Workloads;

/// <summary>Code that is freed again moments after it ran.</summary>
static class Unload
{
    static int unloaded;

    [Command("unload")]
    static void StartAssemblies(int pauseMs = 10)
    {
        byte[] image = File.ReadAllBytes(Path.Combine(AppContext.BaseDirectory, "Workloads.dll"));
        Threads.Repeat("unload", () =>
        {
            WeakReference context = RunInOwnContext(image);
            while (context.IsAlive)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
            Interlocked.Increment(ref unloaded);
        }, pauseMs);
    }

    [Command("unloaded")]
    static int Unloaded() => unloaded;

    [Command("dynamic-churn")]
    static void StartDynamicMethods(int pauseMs = 1)
    {
        int count = 0;
        Threads.Repeat("dynamic-churn", () =>
        {
            Cpu.DynamicCountdown($"Transient{count % 100}")(2_000_000);
            if (++count % 20 == 0)
                GC.Collect(1);
        }, pauseMs);
    }

    /// <summary>Generated methods with no frame of their own, each freed as soon as it has run.</summary>
    [Command("frameless-churn")]
    static void StartFramelessMethods() => Threads.Repeat("frameless-churn", () =>
    {
        RunGeneratedCaller();
        for (int i = 0; i < 4; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    });

    [MethodImpl(Cpu.Distinct)]
    static long RunGeneratedCaller()
    {
        var method = new DynamicMethod("GeneratedCaller", typeof(long), null, typeof(Unload));
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Call, typeof(Unload).GetMethod(nameof(PlugIn))!);
        il.Emit(OpCodes.Ldc_I8, 1L);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Ret);
        return ((Func<long>)method.CreateDelegate(typeof(Func<long>)))() + 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference RunInOwnContext(byte[] image)
    {
        var context = new AssemblyLoadContext("plug-in", isCollectible: true);
        Assembly copy = context.LoadFromStream(new MemoryStream(image));
        copy.GetType(typeof(Unload).FullName!)!.GetMethod(nameof(PlugIn))!.Invoke(null, null);
        context.Unload();
        return new WeakReference(context);
    }

    [MethodImpl(Cpu.Distinct)]
    public static long PlugIn() => Cpu.Mix(5_000_000);
}
