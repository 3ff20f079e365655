// The process that tests profile. Each argument is a command, run before the ready line; so is each line of
// standard input, which is answered with one line of JSON. The process ends when its input does.
//
//     dotnet Workloads.dll "sleepers 50" "spin 1"
//
// To add a mode, add a file to Modes/ with static methods that carry [Command].

using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Text.Json;

namespace Workloads;

/// <summary>Words after the name become the method's parameters; what it returns is the answer.</summary>
[AttributeUsage(AttributeTargets.Method)]
sealed class CommandAttribute : Attribute
{
    public CommandAttribute(string name) => Name = name;

    public string Name { get; }
}

static class Program
{
    static readonly Dictionary<string, MethodInfo> Commands = typeof(Program).Assembly.GetTypes()
        .SelectMany(type => type.GetMethods(BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic))
        .Where(method => method.IsDefined(typeof(CommandAttribute)))
        .ToDictionary(method => method.GetCustomAttribute<CommandAttribute>()!.Name);

    static void Main(string[] args)
    {
        using var input = new StreamReader(Console.OpenStandardInput());
        using var output = new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true };
        foreach (string command in args)
            Run(command);
        output.WriteLine(JsonSerializer.Serialize(new { ready = true, version = Environment.Version.ToString() }));
        while (input.ReadLine() is string line)
            output.WriteLine(JsonSerializer.Serialize(Run(line)));
    }

    static object? Run(string command)
    {
        string[] words = command.Split(' ', StringSplitOptions.RemoveEmptyEntries);
        MethodInfo method = Commands[words[0]];
        object?[] arguments = method.GetParameters()
            .Select((parameter, i) => i + 1 < words.Length
                ? Convert.ChangeType(words[i + 1], parameter.ParameterType, CultureInfo.InvariantCulture)
                : parameter.DefaultValue)
            .ToArray();
        return method.Invoke(null, arguments);
    }
}
