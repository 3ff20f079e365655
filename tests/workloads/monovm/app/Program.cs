using System;
using System.Diagnostics;
using Phone.Memory;
using Phone.Shop;

namespace Phone;

/// <summary>The host calls Main once for each command, and static fields last from one to the next.</summary>
static class Program
{
    static int Main(string[] words)
    {
        int count = words.Length > 1 ? int.Parse(words[1]) : 1;
        Action step = words[0] switch
        {
            "checkout" => () => Cart.Checkout(),
            "decline" => Payment.Pay,
            "recurse" => () => Cart.Fibonacci(10),
            "dive" => () => Diver.Dive(4),
            "tail" => TailCalls.Run,
            "spin" => SpinOneMillisecond,
            "leak" => Pages.Leak,
            "garbage" => Pages.MakeGarbage,
            "handle" => Pages.PinAndFree,
            "finalize" => Pages.DropFinalizable,
            "gc" => GC.Collect,
            _ => throw new ArgumentException($"no such command: {words[0]}"),
        };
        for (int i = 0; i < count; i++)
            step();
        return 0;
    }

    static void SpinOneMillisecond()
    {
        for (long start = Stopwatch.GetTimestamp(); Stopwatch.GetElapsedTime(start).TotalMilliseconds < 1;)
            Cart.Checkout();
    }
}
