using System;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Workloads;

static class Deadlock
{
    sealed class Account
    {
    }

    /// <summary>`kind` is Monitor or, from .NET 9, Lock.</summary>
    [Command("deadlock")]
    static void Start(string kind)
    {
        Action first = Entrance(kind), second = Entrance(kind);
        var bothHold = new Barrier(3);
        Threads.Start("payer", () => Pay(first, second, bothHold));
        Threads.Start("refunder", () => Refund(first, second, bothHold));
        bothHold.SignalAndWait();
        Threads.Start("auditor", first);
    }

    /// <summary>Each is three methods deep, and never ends.</summary>
    [Command("pending-awaits")]
    static void StartAwaits(int count)
    {
        for (int i = 0; i < count; i++)
            _ = DeliverAsync();
    }

    // This program is built against a framework that has no Lock.
    static Action Entrance(string kind)
    {
        if (kind == "Monitor")
        {
            var account = new Account();
            return () => Hold(account);
        }
        Type type = Type.GetType("System.Threading.Lock", throwOnError: true)!;
        return (Action)type.GetMethod("Enter")!.CreateDelegate(typeof(Action), Activator.CreateInstance(type));
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Hold(Account account)
    {
        bool taken = false;
        Monitor.Enter(account, ref taken); // as `lock` does
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Pay(Action first, Action second, Barrier bothHold)
    {
        first();
        bothHold.SignalAndWait();
        second(); // where Pay waits
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Refund(Action first, Action second, Barrier bothHold)
    {
        second();
        bothHold.SignalAndWait();
        first(); // where Refund waits
    }

    static readonly SemaphoreSlim Closed = new(0);

    static async Task DeliverAsync() => await PackAsync<string>();

    static async Task<T?> PackAsync<T>()
    {
        await Task.CompletedTask;
        await PickAsync(); // where PackAsync awaits
        return default;
    }

    static async ValueTask PickAsync() => await Closed.WaitAsync();
}
