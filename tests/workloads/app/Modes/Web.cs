using System;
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
