using System;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Workloads;

/// <summary>Thrown exceptions, and those that begin as a signal and so run on the alternate signal stack.</summary>
static class Exceptions
{
    static int caught;

    [Command("exceptions")]
    static void Start(int pauseMs = 0) => Threads.Repeat("exceptions", () =>
    {
        Catch<InvalidOperationException>(Throw);
        Catch<NullReferenceException>(() => Length(null));
        Catch<DivideByZeroException>(() => Divide(1, 0));
    }, pauseMs);

    [Command("null-references")]
    static void StartNullReferences() => StartPacedNullReferences(0);

    [Command("paced-null-references")]
    static void StartPacedNullReferences(int pauseMs) =>
        Threads.Repeat("null-references", () => Catch<NullReferenceException>(() => Length(null)), pauseMs);

    [Command("caught")]
    static int Caught() => caught;

    [MethodImpl(Cpu.Distinct)]
    static void Catch<TException>(Func<int> action) where TException : Exception
    {
        try
        {
            action();
        }
        catch (TException)
        {
            Interlocked.Increment(ref caught);
        }
    }

    [MethodImpl(Cpu.Distinct)]
    static int Throw() => throw new InvalidOperationException();

    [MethodImpl(Cpu.Distinct)]
    static int Length(int[]? array) => array!.Length;

    [MethodImpl(Cpu.Distinct)]
    static int Divide(int dividend, int divisor) => dividend / divisor;
}
