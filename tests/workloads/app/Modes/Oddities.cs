using System;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;

namespace Workloads;

/// <summary>Names that a reader or a writer could choke on.</summary>
static class Oddities
{
    static object[]? kept;

    /// <summary>C# allows no emoji in a name, so the types are emitted.</summary>
    [Command("odd-types")]
    static void MakeTypes()
    {
        ModuleBuilder module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Odd"), AssemblyBuilderAccess.Run).DefineDynamicModule("Odd");
        kept = new[] { "Odd.Größe", "Odd.注文", "Odd.Smile😀", "Odd.Steers\u001b\u007f\u009b\u202e" }
            .Select(name => Activator.CreateInstance(module.DefineType(name, TypeAttributes.Public).CreateType()!)!)
            .ToArray();
    }

    [Command("long-name")]
    static void RunLongName(int letters)
    {
        Func<long, long> generated = Cpu.DynamicCountdown("Long" + new string('x', letters));
        Threads.Repeat("long-name", () => generated(1_000_000));
    }
}
