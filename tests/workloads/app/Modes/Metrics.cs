using System;
using System.Collections.Generic;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace Workloads;

/// <summary>An EventSource and a Meter whose values are known.</summary>
static class Metrics
{
    static readonly List<object> kept = new();

    [EventSource(Name = "Workloads-Till")]
    sealed class Till : EventSource
    {
        public static class Keywords
        {
            public const EventKeywords Sales = (EventKeywords)1;
            public const EventKeywords Scans = (EventKeywords)2;
        }

        [Event(1, Level = EventLevel.Informational, Keywords = Keywords.Sales)]
        public void Sold(int number) => WriteEvent(1, number);

        [Event(2, Level = EventLevel.Verbose, Keywords = Keywords.Scans)]
        public void Scanned(string padding) => WriteEvent(2, padding);
    }

    static Till? till;

    [Command("till")]
    static void Open()
    {
        till = new Till();
        kept.Add(new PollingCounter("price", till, () => 42.5) { DisplayName = "Price, \"net\"\u001b[2J", DisplayUnits = "EUR" });
        double sold = 0;
        kept.Add(new IncrementingPollingCounter("sales", till, () => sold += 3) { DisplayName = "Sales" });
    }

    [Command("sell")]
    static void Sell(int count)
    {
        for (int i = 0; i < count; i++)
        {
            till!.Sold(i);
            till.Scanned("");
        }
    }

    /// <summary>A kilobyte for each event.</summary>
    [Command("scan")]
    static void Scan(int count)
    {
        string padding = new('x', 500);
        for (int i = 0; i < count; i++)
            till!.Scanned(padding);
    }

    [Command("keep-scanning")]
    static void KeepScanning(int count, int pauseMs) => Threads.Repeat("scanner", () => Scan(count), pauseMs);

    [Command("till-enabled")]
    static bool TillEnabled() => till!.IsEnabled();

    /// <summary>By reflection, because this program is built for a runtime that has no meters.</summary>
    [Command("meter")]
    static void StartMeter()
    {
        Type type = Type.GetType("System.Diagnostics.Metrics.Meter, System.Diagnostics.DiagnosticSource", true)!;
        object meter = Activator.CreateInstance(type, "Workloads.Shop")!;
        kept.Add(meter);
        object Create(string factory, params object?[] arguments)
        {
            object instrument = type.GetMethods()
                .Where(method => method.Name == factory && method.GetParameters().Length == arguments.Length)
                .Select(method => method.MakeGenericMethod(typeof(int)))
                .First(method => arguments[1] is not Delegate || method.GetParameters()[1].ParameterType == typeof(Func<int>))
                .Invoke(meter, arguments)!;
            kept.Add(instrument);
            return instrument;
        }

        int orders = 0;
        Create("CreateObservableGauge", "stock", (Func<int>)(() => 17), "{item}", null);
        Create("CreateObservableCounter", "orders", (Func<int>)(() => orders += 5), "{order}", null);
        Create("CreateCounter", "refunds", null, null);
        object latency = Create("CreateHistogram", "latency", "ms", null);
        var tag = new KeyValuePair<string, object?>("route", "/cart");
        MethodInfo record = latency.GetType().GetMethod("Record", new[] { typeof(int), tag.GetType() })!;
        Threads.Repeat("meter", () => record.Invoke(latency, new object[] { 8, tag }), 20);
    }

    /// <summary>Allocates that many arrays of 1,000 bytes, and throws that many exceptions.</summary>
    [Command("litter")]
    static void Litter(int arrays, int exceptions)
    {
        for (int i = 0; i < arrays; i++)
            DropArray();
        for (int i = 0; i < exceptions; i++)
        {
            try
            {
                Complain();
            }
            catch (FormatException)
            {
            }
        }
    }

    static object? dropped;

    [MethodImpl(Cpu.Distinct)]
    static void DropArray() => dropped = new long[122];

    [MethodImpl(Cpu.Distinct)]
    static void Complain() => throw new FormatException(dropped?.ToString());
}
