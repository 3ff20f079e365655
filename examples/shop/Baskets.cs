using System.Collections.Concurrent;

namespace Shop;

record Basket(Guid Id, int[] Quantities);

class Baskets
{
    // The mistake: nothing ever removes one.
    static readonly ConcurrentDictionary<Guid, Basket> Everyone = new();

    public Basket Open() => Everyone.GetOrAdd(Guid.NewGuid(), id => new Basket(id, new int[250]));
}
