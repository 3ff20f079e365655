// A small shop with mistakes in it, for hotprobe to find. `make demo` runs it, and docs/recipes.md goes through them.

using Shop;

var builder = WebApplication.CreateBuilder(args);
builder.Logging.AddFilter("Microsoft.AspNetCore", LogLevel.Warning);
builder.Services.AddSingleton<Catalog>().AddSingleton<Warehouse>().AddSingleton<Storefront>();
builder.Services.AddSingleton<Checkout>().AddSingleton<Baskets>();
builder.Services.AddSingleton(new Labels(builder.Configuration["release"] == "2"));

var app = builder.Build();
app.MapGet("/products", (string search, Storefront storefront) => storefront.FindOffersAsync(search));
app.MapGet("/checkout", (Checkout checkout) => checkout.Pay());
app.MapGet("/invoice", (Checkout checkout) => checkout.WriteInvoice());
app.MapGet("/basket", (Baskets baskets) => baskets.Open().Id);
app.Run();
