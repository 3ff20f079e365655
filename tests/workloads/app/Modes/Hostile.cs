using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;

namespace Workloads;

/// <summary>What a target that means ill can do to its profiler.</summary>
static unsafe class Hostile
{
    [Command("hostile-names")]
    static void Names()
    {
        string[] methods =
        {
            "Escape\u001b]0;title\u0007\u001b[2J\u009b31m",
            "</script><img src=x onerror=alert(1)>",
            "Line\nbreak;semicolon \"quote\" \\ \u202e 7",
            "Long" + new string('x', 5000),
        };
        var generated = methods.Select(Cpu.DynamicCountdown).ToArray();
        var random = new Random(1);
        Threads.Repeat("\u001b[2Jevil\r\n)\u0007 </script>", () => Array.ForEach(generated, method => method(random.Next(1_000_000, 3_000_000))));
    }

    /// <summary>Keeps overwriting a profiler's ring with random bytes, through a mapping of its own.</summary>
    [Command("scribble")]
    static object Scribble(int seed, int offset = 0)
    {
        string[] range = File.ReadLines("/proc/self/maps").First(line => line.Contains("hotprobe-ring")).Split('-', ' ');
        long start = Convert.ToInt64(range[0], 16), size = Convert.ToInt64(range[1], 16) - start;
        const int MayMove = 1;
        long alias = mremap(start, 0, size, MayMove);
        if (alias == -1)
            throw new InvalidOperationException("cannot map the ring again");
        var random = new Random(seed);
        for (int round = 0; round < 20; round++)
        {
            random.NextBytes(new Span<byte>((byte*)alias + offset, (int)size - offset));
            System.Threading.Thread.Sleep(10);
        }
        munmap(alias, size);
        return size;
    }

    /// <summary>Maps a file as code, and spins in the instructions at `offset`, which must return.</summary>
    [Command("run-file")]
    static void RunFile(string path, int offset)
    {
        const int ReadExecute = 5, Private = 2;
        using FileStream file = File.OpenRead(path);
        long address = mmap(0, file.Length, ReadExecute, Private, (int)file.SafeFileHandle.DangerousGetHandle(), 0);
        if (address == -1)
            throw new InvalidOperationException($"cannot map {path}");
        Threads.Repeat("run-file", Marshal.GetDelegateForFunctionPointer<Action>((IntPtr)(address + offset)));
    }

    [DllImport("libc")]
    static extern long mmap(long address, long size, int protection, int flags, int file, long offset);

    [DllImport("libc")]
    static extern long mremap(long address, long oldSize, long newSize, int flags);

    [DllImport("libc")]
    static extern int munmap(long address, long size);
}
