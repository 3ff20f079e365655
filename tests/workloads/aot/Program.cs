// A NativeAOT process that divides its CPU time 75/25. The main workload cannot be compiled ahead of time,
// because it emits code; this one speaks its protocol, and answers every command like "ping".

using System;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Shop;

static class Orders
{
    static long total;

    static void Main()
    {
        new Thread(() => Serve().Wait()) { Name = "orders", IsBackground = true }.Start();
        Console.WriteLine($$"""{"ready": true, "version": "{{Environment.Version}}"}""");
        while (Console.ReadLine() != null)
            Console.WriteLine("\"pong\"");
    }

    static async Task Serve()
    {
        await Task.Yield();
        var random = new Random(1);
        while (true)
        {
            // Rounds of one length could fall into step with the sampling.
            long rounds = random.Next(50_000, 150_000);
            total += Price(3 * rounds) + Cart<string>.Sum(rounds);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Price(long rounds) => Mix(rounds);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static long Mix(long rounds)
    {
        long value = rounds;
        for (long i = 0; i < rounds; i++)
            value = value * 6364136223846793005 + i;
        return value;
    }
}

static class Cart<T>
{
    // It must differ from Price, or the compiler folds the two into one.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Sum(long rounds) => Orders.Mix(rounds) + 1;
}
