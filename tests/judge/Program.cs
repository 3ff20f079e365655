// Prints what Microsoft's TraceEvent finds in a trace, as JSON. It fails if TraceEvent cannot read the file.
//
//     dotnet Judge.dll FILE.nettrace

using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.EventPipe;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;

namespace Judge;

static class Program
{
    static void Add(Dictionary<string, long> totals, string key, long amount = 1) =>
        totals[key] = totals.GetValueOrDefault(key) + amount;

    static void Main(string[] args)
    {
        Dictionary<string, long> events = new(), ids = new(), allocated = new(), exceptions = new();
        List<int> generations = new();
        List<string> jitted = new(), assemblies = new();
        List<object> custom = new();
        double lockNs = 0;
        long codeBytes = 0;
        int pid = 0;

        using var source = new EventPipeEventSource(args[0]);
        new ClrRundownTraceEventParser(source).All += _ => { };
        new SampleProfilerTraceEventParser(source).All += _ => { };
        source.Clr.All += _ => { };
        source.Clr.GCAllocationTick += tick => Add(allocated, tick.TypeName, tick.AllocationAmount64);
        source.Clr.ExceptionStart += thrown => Add(exceptions, thrown.ExceptionType);
        source.Clr.ContentionStop += stop => lockNs += stop.DurationNs;
        source.Clr.GCStart += start => generations.Add(start.Depth);
        source.Clr.LoaderAssemblyLoad += load => assemblies.Add(load.FullyQualifiedAssemblyName.Split(',')[0]);
        source.Clr.MethodLoadVerbose += load =>
        {
            if (!load.IsJitted)
                return;
            jitted.Add($"{load.MethodNamespace}.{load.MethodName}");
            codeBytes += load.MethodSize;
        };
        source.Dynamic.All += written =>
        {
            if (!written.ProviderName.StartsWith("Microsoft-") && custom.Count < 1000)
            {
                var fields = written.PayloadNames.ToDictionary(name => name, name => written.PayloadStringByName(name));
                custom.Add(new { name = $"{written.ProviderName}/{written.EventName}", fields });
            }
        };
        source.AllEvents += any =>
        {
            pid = any.ProcessID;
            Add(events, $"{any.ProviderName}/{any.EventName}");
            Add(ids, $"{any.ProviderName}/{(int)any.ID}");
        };
        source.Process();

        Console.WriteLine(JsonSerializer.Serialize(new
        {
            pid,
            lost = source.EventsLost,
            events,
            ids,
            allocated,
            exceptions,
            lock_ns = lockNs,
            generations,
            jitted,
            code_bytes = codeBytes,
            assemblies,
            custom,
            stacks = events.Keys.Any(name => name.Contains("SampleProfiler")) ? SampledStacks(args[0]) : new(),
        }));
    }

    /// <summary>Samples by stack: root first, joined by semicolons, without signatures.</summary>
    static Dictionary<string, long> SampledStacks(string path)
    {
        string converted = Path.Combine(Path.GetTempPath(), Path.GetRandomFileName() + ".etlx");
        Dictionary<string, long> stacks = new();
        try
        {
            using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path, converted));
            foreach (TraceEvent sample in log.Events.Where(any => any.ProviderName.EndsWith("SampleProfiler")))
            {
                List<string> frames = new();
                for (TraceCallStack? frame = sample.CallStack(); frame != null; frame = frame.Caller)
                    frames.Insert(0, frame.CodeAddress.FullMethodName.Split('(')[0]);
                Add(stacks, string.Join(';', frames));
            }
        }
        finally
        {
            File.Delete(converted);
        }
        return stacks;
    }
}
