using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO.Pipes;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Workloads;

/// <summary>A thread for each way to block, below exactly 20 frames of Descend.</summary>
static class Blocked
{
    static readonly object Held = new();
    static readonly List<object> Kept = new();

    /// <summary>Answers with the threads' names. With a period, those that can time out do so that often.</summary>
    [Command("block")]
    static string[] Start(int periodMs = Timeout.Infinite)
    {
        Monitor.Enter(Held);
        var pipe = new AnonymousPipeServerStream(PipeDirection.In);
        Kept.Add(pipe);
        Socket receiver = Listen(), poller = Listen();
        Thread main = Thread.CurrentThread;
        var waits = new Dictionary<string, Action>
        {
            ["sleep"] = () => Thread.Sleep(periodMs),
            ["lock"] = () => { lock (Held) { } },
            ["monitor"] = () => { var gate = new object(); lock (gate) Monitor.Wait(gate, periodMs); },
            ["task"] = () => new TaskCompletionSource<int>().Task.Wait(periodMs),
            ["event"] = () => { using var never = new ManualResetEvent(false); never.WaitOne(periodMs); },
            ["semaphore"] = () => new SemaphoreSlim(0).Wait(periodMs),
            ["queue"] = () => new BlockingCollection<int>().TryTake(out _, periodMs),
            ["join"] = () => main.Join(periodMs),
            ["native"] = () => poll(IntPtr.Zero, 0, periodMs),
            ["receive"] = () => receiver.Receive(new byte[1]),
            ["poll"] = () => poller.Poll(periodMs < 0 ? -1 : periodMs * 1000, SelectMode.SelectRead),
            ["pipe"] = () => pipe.ReadByte(),
        };
        foreach ((string name, Action wait) in waits)
            Threads.Repeat($"blocked-in-{name}-under-a-long-name", () => Descend(20, wait));
        return waits.Keys.Select(name => $"blocked-in-{name}-under-a-long-name").ToArray();
    }

    static Socket Listen()
    {
        var socket = new Socket(AddressFamily.InterNetwork, SocketType.Dgram, ProtocolType.Udp);
        socket.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        return socket;
    }

    [MethodImpl(Cpu.Distinct)]
    static long Descend(int depth, Action wait)
    {
        if (depth > 1)
            return Descend(depth - 1, wait) + 1;
        // It leaves frame records behind, where the wait's native frames will have their locals.
        Litter(200);
        wait();
        return 0;
    }

    [MethodImpl(Cpu.Distinct)]
    static long Litter(int depth) => depth == 0 ? 0 : Litter(depth - 1) + Litter(0) + depth;

    [DllImport("libc")]
    static extern int poll(IntPtr descriptors, long count, int timeoutMs);
}
