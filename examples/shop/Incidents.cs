namespace Shop;

/// <summary>The switches of <c>--incidents NAME,NAME</c>.</summary>
class Incidents
{
    static readonly string[] Known =
    {
        "hot-method", "dear-helper", "slow-query", "n-plus-one", "slow-http", "rare-slow", "growing-heap", "deadlock",
        "lost-semaphore", "lock-convoy", "starvation", "connection-pool", "exceptions", "large-objects", "native-leak",
    };

    readonly string[] names;

    public Incidents(string list)
    {
        names = list.Split(',', StringSplitOptions.RemoveEmptyEntries | StringSplitOptions.TrimEntries);
        if (names.Except(Known).FirstOrDefault() is { } unknown)
            throw new ArgumentException($"There is no incident '{unknown}'; there are {string.Join(", ", Known)}.");
    }

    public bool Has(string name) => names.Contains(name);
}
