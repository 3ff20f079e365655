using System;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Phone.Shop;

/// <summary>One Checkout makes 2 calls of Total and 6 of Price.</summary>
static class Cart
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Checkout() => Total() + Total();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Total() => Price(1) + Price(2) + Price(3);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Price(int item)
    {
        for (int i = 0; i < 200; i++)
            item = (item * 31 + i) % 1009;
        return item;
    }

    /// <summary>Fibonacci(10) makes 177 calls.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);
}

/// <summary>An exception leaves Charge and Authorize, and Pay catches it.</summary>
static class Payment
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Pay()
    {
        try
        {
            Authorize();
        }
        catch (InvalidOperationException)
        {
            Apologize();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Authorize()
    {
        try
        {
            Charge();
        }
        finally
        {
            Release();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Charge() => throw new InvalidOperationException("declined");

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Release() { }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Apologize() { }
}

/// <summary>Dive(4) recurses to Dive(0), which throws. Dive(2) catches that, and then an exception of its own.</summary>
static class Diver
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Dive(int depth)
    {
        if (depth == 0)
            throw new InvalidOperationException("too deep");
        try
        {
            Dive(depth - 1);
        }
        catch (InvalidOperationException) when (depth == 2)
        {
            try
            {
                throw new ArgumentException("at once");
            }
            catch (ArgumentException)
            {
                Breathe();
            }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Breathe() { }
}

/// <summary>Run calls Jumper.Jump, which tail-calls Land. C# has no way to write that.</summary>
public static class TailCalls
{
    static Action jump;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Run() => (jump ??= Emitter.TailCallTo(typeof(TailCalls).GetMethod(nameof(Land))))();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Land() { }
}

static class Emitter
{
    public static Action TailCallTo(MethodInfo target)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Emitted"), AssemblyBuilderAccess.Run);
        var type = assembly.DefineDynamicModule("Emitted").DefineType("Phone.Shop.Jumper", TypeAttributes.Public);
        var code = type.DefineMethod("Jump", MethodAttributes.Public | MethodAttributes.Static).GetILGenerator();
        code.Emit(OpCodes.Tailcall);
        code.Emit(OpCodes.Call, target);
        code.Emit(OpCodes.Ret);
        return type.CreateType().GetMethod("Jump").CreateDelegate<Action>();
    }
}
