using System;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Workloads;

/// <summary>Exceptions that the runtime reports more than once, or from a known line.</summary>
static class Awaits
{
    static readonly object Anything = new();

    [Command("await-failures")]
    static int Run(int count)
    {
        Task.Run(async () =>
        {
            for (int i = 0; i < count; i++)
            {
                await Survive(() => Relay(FailLater));
                await Survive(() => Relay(() => Task.FromException(new TimeoutException())));
                await Survive(PassOn);
                await Survive(() => Task.FromResult(Measure(Anything, null)));
            }
        }).Wait();
        return count;
    }

    static async Task Survive(Func<Task> work)
    {
        try
        {
            await work();
        }
        catch (SystemException)
        {
        }
    }

    static async Task Relay(Func<Task> work) => await work();

    static async Task FailLater()
    {
        await Task.Yield();
        Fail();
    }

    [MethodImpl(Cpu.Distinct)]
    static void Fail()
    {
        GC.KeepAlive(Anything);
        throw new FormatException(); // throws
    }

    [MethodImpl(Cpu.Distinct)]
    static Task PassOn()
    {
        try
        {
            throw new NotSupportedException();
        }
        catch (NotSupportedException)
        {
            throw;
        }
    }

    [MethodImpl(Cpu.Distinct)]
    static int Measure(object first, int[]? second)
    {
        int hash = first.GetHashCode();
        return second!.Length + hash; // faults
    }
}
