using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.IO;
using System.Reflection;
using System.Text;
using System.Text.Json;
using System.Threading;

namespace Workloads;

/// <summary>A process that has yet to use ArrayPool. Its commands work only as the first argument.</summary>
static class Newborn
{
    /// <summary>
    /// Prints "watching", waits for a byte of input, and prints the EventSources made meanwhile, each with whether its
    /// thread was enabling another. If it was, a second thread that had begun to make it would have been a deadlock.
    /// </summary>
    [Command("watch-sources")]
    static void WatchSources()
    {
        using var watcher = new Watcher();
        lock (Watcher.Made)
            Watcher.Made.Clear();
        AwaitInput();
        lock (Watcher.Made)
            Console.WriteLine(JsonSerializer.Serialize(new Dictionary<string, bool>(Watcher.Made)));
    }

    /// <summary>The same wait, beside a thread that first uses ArrayPool just when a source is being enabled.</summary>
    [Command("race-sources")]
    static void RaceSources()
    {
        object gate = typeof(EventListener)
            .GetProperty("EventListenersLock", BindingFlags.Static | BindingFlags.NonPublic)!.GetValue(null)!;
        Thread racer = Threads.Start("racer", () =>
        {
            for (; Monitor.TryEnter(gate); Thread.Sleep(1))
                Monitor.Exit(gate);
            System.Buffers.ArrayPool<char>.Shared.Rent(1);
        });
        AwaitInput();
        racer.Join();
    }

    static void AwaitInput()
    {
        using Stream output = Console.OpenStandardOutput();
        output.Write(Encoding.ASCII.GetBytes("watching\n"));
        using Stream input = Console.OpenStandardInput();
        _ = input.Read(new byte[1], 0, 1);
    }

    sealed class Watcher : EventListener
    {
        public static readonly Dictionary<string, bool> Made = new();

        protected override void OnEventSourceCreated(EventSource eventSource)
        {
            bool enabling = Array.Exists(new StackTrace().GetFrames(), frame => frame?.GetMethod()?.Name == "DoCommand");
            lock (Made)
                Made[eventSource.Name] = enabling;
        }
    }
}
