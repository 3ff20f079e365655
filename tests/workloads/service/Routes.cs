using System.Runtime.CompilerServices;

namespace Service;

static class Routes
{
    static readonly SemaphoreSlim NeverReleased = new(0);
    static readonly object Rates = new();
    static readonly HttpClient Client = new();
    static readonly List<object> Kept = new();

    public static void Map(WebApplication app)
    {
        app.MapGet("/orders/{id:int}", async (int id) => Work.OrderAtOnce() + await Orders.LoadAsync());
        app.MapGet("/users/{name}", (string name) => Work.User() + name.Length);
        app.MapGet("/parts", async () => (await Task.WhenAll(Task.Run(Work.Part), Task.Run(PartAsync))).Sum());
        app.MapGet("/rows", async () =>
        {
            int sum = 0;
            await foreach (int row in RowsAsync())
                sum += row;
            return sum;
        });
        app.MapGet("/raw", async context =>
        {
            await Task.Yield();
            await context.Response.WriteAsync(Work.Raw().ToString());
        });
        app.MapGet("/unawaited/{id}", async () =>
        {
            _ = Task.Run(Work.Unawaited);
            await Task.Delay(200);
        });
        app.MapGet("/plain", () => "ok");
        app.MapGet("/hang/{id}", async (int id) => await ReserveAsync() + id);
        app.MapGet("/block", () => ReserveAsync().Result);
        app.MapGet("/rates", ReadRates);
        app.MapGet("/wait/{ms}", async (int ms) => await Task.Delay(ms));
        app.MapGet("/fail", int () => throw new InvalidOperationException("card 4111 was refused"));
        app.MapGet("/echo/{id}", (HttpRequest request) => request.Headers.TraceParent.ToString());
        app.MapGet("/call", (HttpRequest request) => Client.GetStringAsync($"http://{request.Host}/echo/7?key=secret"));
        app.MapGet("/moved", () => Results.Redirect("/echo/7"));
        app.MapGet("/redirected", async (HttpRequest request) =>
        {
            // A call in no activity, with a header of the application's own.
            System.Diagnostics.Activity.Current = null;
            using var call = new HttpRequestMessage(HttpMethod.Get, $"http://{request.Host}/moved");
            call.Headers.Add("traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00");
            using var response = await Client.SendAsync(call);
            return await response.Content.ReadAsStringAsync();
        });
        app.MapGet("/large", () => Enumerable.Range(0, 20).Sum(_ => new byte[1 << 20].AsMemory().Length));
        app.MapGet("/grow/{megabytes}", (int megabytes) => Grow(megabytes));
    }

    public static async Task AuditAsync(HttpContext context, RequestDelegate next)
    {
        await next(context);
        Work.Audit();
    }

    static async Task<int> PartAsync()
    {
        await Task.Yield();
        return Work.Part();
    }

    static async IAsyncEnumerable<int> RowsAsync()
    {
        await Task.Yield();
        yield return Work.Row();
    }

    static async Task<int> ReserveAsync()
    {
        await Task.Yield();
        await NeverReleased.WaitAsync(); // the await that hangs
        return 0;
    }

    static int ReadRates()
    {
        lock (Rates)
            RefreshRates();
        return 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RefreshRates()
    {
        Thread.Sleep(40);
        GC.KeepAlive(Rates);
    }

    static int Grow(int megabytes)
    {
        // An entry takes 128 bytes.
        for (int block = 0; block < megabytes; block++)
            Kept.Add(Enumerable.Range(0, 8192).Select(i => Tuple.Create(new string('x', 32), i)).ToArray());
        return Kept.Count;
    }
}

static class Orders
{
    public static async Task<int> LoadAsync()
    {
        await Task.Yield();
        return await PriceAsync() + 1; // where LoadAsync awaits
    }

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    static async ValueTask<int> PriceAsync() => await DiscountAsync() + 1;

    static async ValueTask<int> DiscountAsync()
    {
        await Task.Delay(1);
        return Work.Order();
    }
}
