using System;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Workloads;

/// <summary>Collectible assemblies with an object in a static field, which a heap walk reads.</summary>
static class PlugIns
{
    static byte[]? image;
    static AssemblyLoadContext? context;
    static Type? emitted;
    static object? state;

    [Command("plug-in")]
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Load()
    {
        image ??= File.ReadAllBytes(Path.Combine(AppContext.BaseDirectory, "Workloads.dll"));
        context = new AssemblyLoadContext("plug-in", isCollectible: true);
        Assembly copy = context.LoadFromStream(new MemoryStream(image));
        copy.GetType(typeof(PlugIns).FullName!)!.GetMethod(nameof(FillState))!.Invoke(null, null);
    }

    /// <summary>The assembly stays until a collection finds it dead.</summary>
    [Command("plug-out")]
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Unload()
    {
        context!.Unload();
        context = null;
    }

    [Command("plug-in-forget")]
    static void Forget() => context = null;

    [Command("plug-in-emitted")]
    static void Emit()
    {
        TypeBuilder type = AssemblyBuilder
            .DefineDynamicAssembly(new AssemblyName("Emitted"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Emitted")
            .DefineType("Holder", TypeAttributes.Public);
        type.DefineField("State", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        emitted = type.CreateType();
        emitted!.GetField("State")!.SetValue(null, new object());
    }

    [Command("plug-in-churn")]
    static void StartChurn(int pauseMs) => Threads.Repeat("plug-in-churn", () =>
    {
        Load();
        Unload();
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }, pauseMs);

    public static int FillState()
    {
        state = new object[30_000];
        return state.GetHashCode();
    }
}
