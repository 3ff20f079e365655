using Npgsql;

namespace Shop;

/// <summary>Needs a PostgreSQL: <c>POSTGRES</c> is its host, or the folder of its socket.</summary>
class Orders
{
    readonly Incidents incidents;
    readonly NpgsqlDataSource database;

    public Orders(Incidents incidents, IConfiguration configuration)
    {
        this.incidents = incidents;
        string host = configuration["POSTGRES"] ?? "localhost";
        database = NpgsqlDataSource.Create($"Host={host};Username=shop;Database=postgres;Maximum Pool Size=10");
    }

    public async Task<long> ListAsync()
    {
        await using NpgsqlConnection connection = await database.OpenConnectionAsync();
        if (incidents.Has("slow-query"))
        {
            // Stands for a table without an index.
            await using var search = new NpgsqlCommand("select count(*) from pg_sleep(0.3)", connection);
            await search.ExecuteScalarAsync(); // slow-query
        }
        if (!incidents.Has("n-plus-one"))
        {
            await using var all = new NpgsqlCommand("select sum(id % 97) from generate_series(1, 100) id", connection);
            return (long)(await all.ExecuteScalarAsync())!;
        }
        long total = 0;
        for (int id = 1; id <= 100; id++)
        {
            await using var one = new NpgsqlCommand($"select {id} % 97 as price", connection);
            total += (int)(await one.ExecuteScalarAsync())!; // n-plus-one
        }
        return total;
    }

    public async Task<int> CountStockAsync(int id)
    {
        await using NpgsqlConnection connection = await database.OpenConnectionAsync(); // connection-pool
        await using var count = new NpgsqlCommand($"select {id} % 40 as stock", connection);
        int stock = (int)(await count.ExecuteScalarAsync())!;
        // The mistake: the connection is kept while a supplier is asked.
        if (incidents.Has("connection-pool"))
            await Task.Delay(800);
        return stock;
    }
}
