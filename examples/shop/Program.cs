// A small product search with a mistake in it, for hotprobe to find. `make demo` runs it.

using Shop;

var builder = WebApplication.CreateBuilder(args);
builder.Logging.AddFilter("Microsoft.AspNetCore", LogLevel.Warning);
builder.Services.AddSingleton<Catalog>().AddSingleton<Warehouse>().AddSingleton<Storefront>();

var app = builder.Build();
app.MapGet("/products", (string search, Storefront storefront) => storefront.FindOffersAsync(search));
app.Run();
