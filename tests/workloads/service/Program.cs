// A service with each kind of endpoint that ASP.NET Core has. It prints its addresses as a line of JSON, answers
// each line of input with "pong", and ends with its input. With "load" as its first argument it is the client.

using System.Text.Json;
using Microsoft.AspNetCore.Server.Kestrel.Core;
using Service;

if (args.FirstOrDefault() == "load")
{
    await Load.RunAsync(args[1], int.Parse(args[2]), args[3..]);
    return;
}

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
if (!args.Contains("no-logs"))
    builder.Logging.AddConsole(options => options.LogToStandardErrorThreshold = LogLevel.Trace)
        .AddFilter((_, level) => level >= LogLevel.Critical);
builder.WebHost.ConfigureKestrel(kestrel =>
{
    kestrel.Listen(System.Net.IPAddress.Loopback, 0, listener => listener.Protocols = HttpProtocols.Http1);
    kestrel.Listen(System.Net.IPAddress.Loopback, 0, listener => listener.Protocols = HttpProtocols.Http2);
});
// Making up this name would load OpenSSL, which the containers of the tests lack.
builder.Services.Configure<Microsoft.AspNetCore.Antiforgery.AntiforgeryOptions>(options => options.Cookie.Name = "form");
builder.Services.AddControllers();
builder.Services.AddRazorPages();
builder.Services.AddGrpc();
// So would this.
builder.Services.Remove(builder.Services.Single(service => service.ImplementationType?.Name == "DataProtectionHostedService"));

var app = builder.Build();
app.Use(Routes.AuditAsync);
app.MapControllers();
app.MapControllerRoute("default", "site/{controller=Home}/{action=Index}/{id?}");
app.MapRazorPages();
app.MapGrpcService<PricingService>();
Routes.Map(app);
Queries.Map(app);
await app.StartAsync();

Console.WriteLine(JsonSerializer.Serialize(new { version = Environment.Version.ToString(), urls = app.Urls }));
while (Console.ReadLine() != null)
    Console.WriteLine("\"pong\"");
