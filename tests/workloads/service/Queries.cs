using Microsoft.Data.SqlClient;
using Microsoft.Data.Sqlite;
using Microsoft.EntityFrameworkCore;
using Npgsql;

namespace Service;

public class Item
{
    public int Id { get; set; }
}

public class Stock : DbContext
{
    public Stock(DbContextOptions options) : base(options) { }

    public DbSet<Item> Items => Set<Item>();
}

static class Queries
{
    const string Numbers = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 50000) ";
    static readonly string Postgres = Environment.GetEnvironmentVariable("POSTGRES") ?? "";

    public static void Map(WebApplication app)
    {
        app.MapGet("/postgres/{lines}", async (int lines) =>
        {
            await using var connection = new NpgsqlConnection(Postgres);
            await connection.OpenAsync();
            await new NpgsqlCommand("select pg_sleep(0.02), 'ann@example.com'", connection).ExecuteScalarAsync();
            for (int line = 0; line < lines; line++)
                await new NpgsqlCommand($"select {line} as price", connection).ExecuteScalarAsync();
            return lines;
        });
        app.MapGet("/postgres/then-work", async () =>
        {
            await using var connection = new NpgsqlConnection(Postgres);
            await connection.OpenAsync();
            await new NpgsqlCommand("select pg_sleep(0.002)", connection).ExecuteScalarAsync();
            return Work.Answer();
        });
        app.MapGet("/ef/postgres", () => CountAsync(new DbContextOptionsBuilder().UseNpgsql(Postgres)));
        app.MapGet("/ef/sqlite", () => CountAsync(new DbContextOptionsBuilder().UseSqlite("Data Source=:memory:")));
        app.MapGet("/sqlite", SumNumbers);
        app.MapGet("/sqlite/{times}", (int times) => Enumerable.Range(0, times).Sum(_ => SumNumbers()));
        app.MapGet("/sqlserver", AskWithoutServer);
    }

    static async Task<int> CountAsync(DbContextOptionsBuilder options)
    {
        await using var stock = new Stock(options.Options);
        return await stock.Items.FromSqlRaw("select 7 as \"Id\"").CountAsync();
    }

    static long SumNumbers()
    {
        using var connection = new SqliteConnection("Data Source=:memory:");
        connection.Open();
        using var command = new SqliteCommand(Numbers + "select sum(i) from n", connection);
        return (long)command.ExecuteScalar()!;
    }

    // The client reports a command also if it fails for want of a connection.
    static string AskWithoutServer()
    {
        try
        {
            return $"{new SqlCommand("select name from users where id = 42", new SqlConnection()).ExecuteScalar()}";
        }
        catch (InvalidOperationException error)
        {
            return error.Message;
        }
    }
}
