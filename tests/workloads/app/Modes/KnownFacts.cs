using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Workloads;

/// <summary>Addresses and numbers, by which rig.clr_layout finds the fields of the runtime's structures.</summary>
static class KnownFacts
{
    const BindingFlags Hidden = BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;
    static readonly object Contended = new();
    static readonly byte[] Large = new byte[1 << 20];
    static readonly List<object> Kept = new();

    [Command("known-facts")]
    static object Tell()
    {
        // Each takes a sync block, so that the index of the one that matters is like no count beside it.
        for (int i = 0; i < 77; i++)
        {
            Kept.Add(new object());
            lock (Kept[^1])
                Kept[^1].GetHashCode();
        }
        Type? lockType = Type.GetType("System.Threading.Lock");
        object? heldLock = lockType == null ? null : Activator.CreateInstance(lockType);
        int ownerId = 0;
        using var holds = new ManualResetEventSlim();
        Thread owner = Threads.Start("owner", () =>
        {
            ownerId = syscall(RuntimeInformation.ProcessArchitecture == Architecture.X64 ? 186 : 178); // gettid
            Monitor.Enter(Contended);
            lockType?.GetMethod("Enter")!.Invoke(heldLock, null);
            holds.Set();
            Thread.Sleep(Timeout.Infinite);
        });
        holds.Wait();
        Thread waiter = Threads.Start("waiter", () => Monitor.Enter(Contended));
        while (!waiter.ThreadState.HasFlag(ThreadState.WaitSleepJoin))
            Thread.Sleep(1);

        var dynamic = new DynamicMethod("KnownDynamic", typeof(long), new[] { typeof(long) });
        Cpu.EmitCountdown(dynamic.GetILGenerator());
        Kept.Add(dynamic.CreateDelegate(typeof(Func<long, long>)));
        var descriptor = typeof(DynamicMethod).GetMethod("GetMethodDescriptor", Hidden)!.Invoke(dynamic, null);
        // Its row needs more bits than a MethodDesc has for it.
        MethodInfo late = typeof(System.Collections.ArrayList).GetMethod("TrimToSize")!;

        var callers = typeof(HelperCallers).GetMethods(BindingFlags.Public | BindingFlags.Static)
            .ToDictionary(method => method.Name, Compile);

        GC.Collect();
        GC.TryStartNoGCRegion(8 << 20);
        return new
        {
            type = (long)typeof(KnownFacts).TypeHandle.Value,
            type_token = typeof(KnownFacts).MetadataToken,
            core_type = (long)typeof(object).TypeHandle.Value,
            lasting_type = Emit(AssemblyBuilderAccess.Run),
            collectible_type = Emit(AssemblyBuilderAccess.RunAndCollect),
            method = (long)late.MethodHandle.Value,
            method_token = late.MetadataToken,
            dynamic_method = (long)((RuntimeMethodHandle)descriptor!).Value,
            thread = (long)(IntPtr)typeof(Thread).GetField("_DONT_USE_InternalThread", Hidden)!.GetValue(owner)!,
            thread_object = AddressOf(owner),
            os_id = ownerId,
            managed_id = owner.ManagedThreadId,
            lock_owner = Convert.ToInt64(lockType?.GetField("_owningThreadId", Hidden)!.GetValue(heldLock)),
            contended = AddressOf(Contended),
            large = AddressOf(Large),
            callers,
        };
    }

    static long Emit(AssemblyBuilderAccess access)
    {
        Type type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Emitted"), access)
            .DefineDynamicModule("Emitted").DefineType("Emitted").CreateType()!;
        Kept.Add(type);
        return (long)type.TypeHandle.Value;
    }

    static long Compile(MethodInfo method)
    {
        RuntimeHelpers.PrepareMethod(method.MethodHandle);
        return (long)method.MethodHandle.GetFunctionPointer();
    }

    /// <summary>Each calls one helper of the runtime, and is named after that one's job.</summary>
    static class HelperCallers
    {
        [MethodImpl(Cpu.Distinct)] public static object Allocation_Object() => new StrongBox<int>();
        [MethodImpl(Cpu.Distinct)] public static object Allocation_Values(int count) => new byte[count];
        [MethodImpl(Cpu.Distinct)] public static object Allocation_References(int count) => new string[count];
        [MethodImpl(Cpu.Distinct)] public static object Allocation_Box(int? number) => number!;
        [MethodImpl(Cpu.Distinct)] public static void WriteBarrier_Field(StrongBox<object> box, object value) => box.Value = value;
        [MethodImpl(Cpu.Distinct)] public static void WriteBarrier_Anywhere(ref object place, object value) => place = value;
        [MethodImpl(Cpu.Distinct)] public static void WriteBarrier_Struct(ref (object, object) to, ref (object, object) from) => to = from;
        [MethodImpl(Cpu.Distinct)] public static void Exception_Throw(Exception error) => throw error;
    }

    static unsafe long AddressOf(object instance)
    {
        TypedReference reference = __makeref(instance);
#pragma warning disable CS8500
        return **(long**)&reference;
#pragma warning restore CS8500
    }

    [DllImport("libc")]
    static extern int syscall(long number);
}
