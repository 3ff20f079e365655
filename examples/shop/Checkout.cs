using System.Runtime.CompilerServices;

namespace Shop;

// Real handlers are too large to be inlined, which would show them as their caller.
class Checkout
{
    readonly Incidents incidents;

    public Checkout(Incidents incidents) => this.incidents = incidents;

    public async Task<string> PayAsync() => incidents.Has("starvation") ? Pay() : "Paid: " + await AskBankAsync(0.01);

    // The mistake: it holds a thread of the pool for as long as the bank takes.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Pay() => "Paid: " + AskBankAsync(2).Result; // starvation

    [MethodImpl(MethodImplOptions.NoInlining)]
    public string WriteInvoice() => $"Tax: {LookUpTax()}%";

    static async Task<string> AskBankAsync(double seconds)
    {
        await Task.Delay(TimeSpan.FromSeconds(seconds));
        return "yes";
    }

    // Stands for a slow service.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int LookUpTax()
    {
        Thread.Sleep(TimeSpan.FromSeconds(1.5));
        return 19;
    }
}
