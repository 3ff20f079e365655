using System;
using System.Collections.Concurrent;
using System.Linq;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Hosting.Server.Features;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.DependencyInjection;

namespace Workloads;

sealed class Catalog
{
    public readonly ConcurrentDictionary<int, byte[]> Pictures = new();
}

/// <summary>Kestrel on a free loopback port, answering with JSON.</summary>
static class Web
{
    static long served;

    [Command("served")]
    static object Served() => new { units = Interlocked.Read(ref served), now_ns = Clock.NowNs };

    /// <summary>Answers with the URL to load.</summary>
    [Command("web")]
    static string Start()
    {
        IWebHost host = new WebHostBuilder()
            .UseKestrel()
            .UseUrls("http://127.0.0.1:0")
            .ConfigureServices(services => services.AddRouting())
            .Configure(app => app.UseRouting().UseEndpoints(routes =>
            {
                routes.MapGet("/orders/{id}", GetOrderAsync);
                routes.MapGet("/job", RunJobAsync);
            }))
            .Build();
        host.Start();
        return host.ServerFeatures.Get<IServerAddressesFeature>().Addresses.Single() + "/orders/42";
    }

    /// <summary>A running host whose container alone holds a catalog of that many kilobytes.</summary>
    [Command("singleton")]
    static void FillSingleton(int count)
    {
        IWebHost host = new WebHostBuilder()
            .UseKestrel()
            .UseUrls("http://127.0.0.1:0")
            .ConfigureServices(services => services.AddSingleton<Catalog>())
            .Configure(_ => { })
            .Build();
        host.Start();
        for (int i = 0; i < count; i++)
            host.Services.GetRequiredService<Catalog>().Pictures[i] = new byte[1000];
    }

    static Task RunJobAsync(HttpContext context)
    {
        Arrivals.RunJob();
        return context.Response.WriteAsync("done");
    }

    static async Task GetOrderAsync(HttpContext context)
    {
        int id = Convert.ToInt32(context.Request.RouteValues["id"]);
        var lines = Enumerable.Range(1, 20).Select(i => new { sku = $"SKU-{id * i}", price = i * 1.25m }).ToArray();
        context.Response.ContentType = "application/json";
        await JsonSerializer.SerializeAsync(context.Response.Body, new { id, lines, total = lines.Sum(line => line.price) });
        Interlocked.Increment(ref served);
    }
}
