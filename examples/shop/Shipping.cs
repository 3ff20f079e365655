namespace Shop;

/// <summary>Needs ../carrier.php: <c>CARRIER</c> is its address.</summary>
class Shipping
{
    readonly HttpClient client = new(new SocketsHttpHandler { UseProxy = false });
    readonly string url;

    public Shipping(Incidents incidents, IConfiguration configuration) =>
        url = $"{configuration["CARRIER"]}/rates{(incidents.Has("slow-http") ? "?busy" : "")}";

    public async Task<string> QuoteAsync()
    {
        return await client.GetStringAsync(url); // slow-http
    }
}
