// A small shop with mistakes in it, for hotprobe to find. `make demo` runs it, and ../README.md lists its incidents.

using Shop;

var builder = WebApplication.CreateBuilder(args);
builder.Logging.AddFilter("Microsoft.AspNetCore", LogLevel.Warning);
builder.Services.AddSingleton(new Incidents(builder.Configuration["incidents"] ?? ""));
builder.Services.AddSingleton(new Labels(builder.Configuration["release"] == "2"));
builder.Services.AddSingleton<Catalog>().AddSingleton<Warehouse>().AddSingleton<Storefront>();
builder.Services.AddSingleton<Checkout>().AddSingleton<Baskets>().AddSingleton<Products>();
builder.Services.AddSingleton<Orders>().AddSingleton<Shipping>().AddSingleton<Accounts>().AddSingleton<Media>();

var app = builder.Build();
app.MapGet("/products", (string search, Storefront storefront) => storefront.FindOffersAsync(search));
app.MapGet("/products/{id:int}", (int id, Products products) => products.ShowAsync(id));
app.MapGet("/recommendations", (Products products) => products.Recommend());
app.MapGet("/export", (Products products) => products.Export());
app.MapGet("/import", (Products products) => products.Import());
app.MapGet("/orders", (Orders orders) => orders.ListAsync());
app.MapGet("/stock/{id:int}", (int id, Orders orders) => orders.CountStockAsync(id));
app.MapGet("/shipping", (Shipping shipping) => shipping.QuoteAsync());
app.MapGet("/transfer", (Accounts accounts) => accounts.SwapAsync());
app.MapGet("/coupons/{id:int}", (int id, Accounts accounts) => accounts.RedeemAsync(id));
app.MapGet("/visit", (Accounts accounts) => accounts.CountVisit());
app.MapGet("/thumbnail", (Media media) => media.Scale());
app.MapGet("/barcode", (Media media) => media.DrawBarcode());
app.MapGet("/checkout", (Checkout checkout) => checkout.PayAsync());
app.MapGet("/invoice", (Checkout checkout) => checkout.WriteInvoice());
app.MapGet("/basket", (Baskets baskets) => baskets.Open().Id);
app.Run();
