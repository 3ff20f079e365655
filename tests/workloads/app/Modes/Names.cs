using System;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Workloads;

/// <summary>Spends equal time in each kind of method whose name the compiler mangles.</summary>
static class Names
{
    const long Rounds = 1_000_000;

    [Command("names")]
    static void Start()
    {
        Func<long, long> generated = Cpu.DynamicCountdown("GeneratedAtRunTime");
        var random = new Random(1);
        Threads.Repeat("names", () =>
        {
            GetAsync(1).Wait();
            GetAsync("one").Wait();
            WithLambda();
            WithLocalFunction();
            new Cache<string>().Find(1);
            Outer.Inner.Compute();
            // Rounds of one length could fall into step with the kernel's tick.
            generated(Rounds + random.Next(2 * (int)Rounds));
        });
    }

    static async Task<long> GetAsync(int id)
    {
        await Task.CompletedTask;
        return Cpu.Burn(Rounds + id);
    }

    static async Task<long> GetAsync(string key)
    {
        await Task.CompletedTask;
        return Cpu.Burn(Rounds + key.Length);
    }

    [MethodImpl(Cpu.Distinct)]
    static long WithLambda() => Call([MethodImpl(Cpu.Distinct)] () => Cpu.Mix(Rounds)) + 1;

    [MethodImpl(Cpu.Distinct)]
    static long Call(Func<long> function) => function() + 1;

    [MethodImpl(Cpu.Distinct)]
    static long WithLocalFunction()
    {
        return Helper() + 1;

        [MethodImpl(Cpu.Distinct)]
        static long Helper() => Cpu.Mix(Rounds);
    }
}

sealed class Cache<TValue>
{
    [MethodImpl(Cpu.Distinct)]
    public long Find<TKey>(TKey key) => Cpu.Mix(1_000_000);
}

static class Outer
{
    public static class Inner
    {
        [MethodImpl(Cpu.Distinct)]
        public static long Compute() => Cpu.Mix(1_000_000);
    }
}
