using System;
using System.Linq;
using System.Runtime.CompilerServices;
using Newtonsoft.Json.Linq;

namespace Packaged;

// An application that spends its time in a NuGet package.
static class Orders
{
    static void Main()
    {
        string order = new JArray(Enumerable.Range(0, 2000).Select(line => new JObject { ["line"] = line })).ToString();
        CountLines(order);
        Console.WriteLine("ready");
        while (CountLines(order) > 0) { }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CountLines(string order) => JArray.Parse(order).Count;
}
