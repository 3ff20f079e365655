using System.Diagnostics;

namespace Workloads;

static class Offspring
{
    /// <summary>Starts this program again, and answers with the child's exit status once that has run.</summary>
    [Command("spawn-self")]
    static int SpawnSelf(int status)
    {
        using var self = Process.GetCurrentProcess();
        var start = new ProcessStartInfo(self.MainModule!.FileName) { RedirectStandardOutput = true };
        start.ArgumentList.Add(System.Environment.GetCommandLineArgs()[0]);
        start.ArgumentList.Add($"exit-after 0 {status}");
        start.RedirectStandardInput = true;
        using var child = Process.Start(start)!;
        child.StandardOutput.ReadToEnd();
        child.WaitForExit();
        return child.ExitCode;
    }
}
