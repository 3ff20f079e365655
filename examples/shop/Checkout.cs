namespace Shop;

class Checkout
{
    // The mistake: it holds a thread of the pool for as long as the bank takes.
    public string Pay() => "Paid: " + AskBankAsync().Result;

    public string WriteInvoice() => $"Tax: {LookUpTax()}%";

    static async Task<string> AskBankAsync()
    {
        await Task.Delay(TimeSpan.FromSeconds(2));
        return "yes";
    }

    // Stands for a slow service.
    static int LookUpTax()
    {
        Thread.Sleep(TimeSpan.FromSeconds(1.5));
        return 19;
    }
}
