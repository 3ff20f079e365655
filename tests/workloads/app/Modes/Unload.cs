using System;
using System.IO;
using System.Reflection;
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
