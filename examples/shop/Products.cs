using System.Globalization;
using System.Runtime.CompilerServices;

namespace Shop;

class Products
{
    readonly Incidents incidents;
    readonly int[] sales = Enumerable.Range(0, 10_000).Select(id => id * 7919 % 10_007).ToArray();

    public Products(Incidents incidents) => this.incidents = incidents;

    public async Task<string> ShowAsync(int id)
    {
        if (incidents.Has("rare-slow") && id % 200 == 0)
            await RefreshReviewsAsync();
        return $"Product {id}: {string.Join(", ", Enumerable.Range(id, 30).Select(PriceWithTax))}";
    }

    // Stands for a cache that has expired.
    static async Task RefreshReviewsAsync()
    {
        await Task.Delay(800); // rare-slow
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Recommend()
    {
        int candidates = incidents.Has("hot-method") ? sales.Length : 200;
        int pairs = 0;
        for (int one = 0; one < candidates; one++)
            for (int other = 0; other < one; other++) pairs += (sales[one] ^ sales[other]) % 7 == 0 ? 1 : 0; // hot-method
        return pairs;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public long Export()
    {
        int rows = incidents.Has("dear-helper") ? 20_000 : 20;
        long total = 0;
        for (int id = 0; id < rows; id++)
            total += PriceWithTax(id);
        return total;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int PriceWithTax(int id)
    {
        int cents = 1000 + id;
        for (int rule = 1; rule <= 2000; rule++) cents = (cents * 31 + rule) % 100_003; // dear-helper
        return cents;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int Import()
    {
        int total = 0;
        foreach (string cell in Enumerable.Range(0, 200).Select(row => row % 2 == 0 ? "n/a" : "12"))
        {
            if (incidents.Has("exceptions"))
                total += ParseOrZero(cell);
            else if (int.TryParse(cell, out int quantity))
                total += quantity;
        }
        return total;
    }

    static int ParseOrZero(string cell)
    {
        try
        {
            return int.Parse(cell, CultureInfo.InvariantCulture); // exceptions
        }
        catch (FormatException)
        {
            return 0;
        }
    }
}
