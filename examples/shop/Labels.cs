using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

namespace Shop;

/// <summary>What changed with <c>--release 2</c>.</summary>
class Labels
{
    readonly bool shorten;

    public Labels(bool shorten) => this.shorten = shorten;

    public string For(Product product) => shorten ? Shorten(product.Name) : product.Name;

    // The mistake: the pattern is parsed again for every product.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Shorten(string name) => new Regex(@",\s+(No|Number)\.?\s*(?<id>\d+)$").Replace(name, " #${id}");
}
