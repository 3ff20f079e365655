using System;
using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Workloads;

static class Processes
{
    /// <summary>Runs a child to its end, which must take no input. Answers with its exit status and output.</summary>
    [Command("spawn")]
    static object Spawn(string program, string argument = "")
    {
        using var child = Process.Start(new ProcessStartInfo(program, argument) { RedirectStandardOutput = true })!;
        string output = child.StandardOutput.ReadToEnd();
        child.WaitForExit();
        return new { status = child.ExitCode, output };
    }

    /// <summary>Forks without exec, and answers with the child's pid. The child keeps all descriptors.</summary>
    [Command("fork")]
    static int Fork(int childSeconds)
    {
        // The child has no runtime threads to compile or bind these calls for it.
        Marshal.PrelinkAll(typeof(Processes));
        int pid = fork();
        if (pid == 0)
        {
            sleep(childSeconds);
            _exit(0);
        }
        return pid;
    }

    /// <summary>Replaces this process, and so never answers.</summary>
    [Command("exec")]
    static void Exec(string program)
    {
        execv(program, new[] { program, null });
        throw new InvalidOperationException($"cannot run {program}");
    }

    [DllImport("libc")]
    static extern int fork();

    [DllImport("libc")]
    static extern int sleep(int seconds);

    [DllImport("libc")]
    static extern void _exit(int status);

    [DllImport("libc")]
    static extern int execv(string program, string?[] arguments);
}
