using System.Collections.Concurrent;
using System.Runtime.CompilerServices;

namespace Shop;

record Basket(Guid Id, int[] Quantities);

class Baskets
{
    // The mistake: nothing ever removes one.
    static readonly ConcurrentDictionary<Guid, Basket> Everyone = new();

    readonly Incidents incidents;

    public Baskets(Incidents incidents) => this.incidents = incidents;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public Basket Open()
    {
        var basket = new Basket(Guid.NewGuid(), new int[20_000]); // growing-heap
        if (incidents.Has("growing-heap"))
            Everyone[basket.Id] = basket;
        return basket;
    }
}
