using System.Diagnostics;
using System.Net;
using Grpc.Net.Client;

namespace Service;

static class Load
{
    /// <summary>Starts `perSecond` requests a second, each of the kinds in turn, until its input ends.</summary>
    /// <param name="kinds">"GET /path" or "grpc". A * in a path becomes a number; "2" before it asks for HTTP/2.</param>
    public static async Task RunAsync(string urls, int perSecond, string[] kinds)
    {
        string[] origins = urls.Split(',');
        using var client = new HttpClient { Timeout = Timeout.InfiniteTimeSpan };
        var pricing = new Pricing.PricingClient(GrpcChannel.ForAddress(origins[1]));

        async Task SendAsync(string kind, long number)
        {
            if (kind == "grpc")
            {
                await pricing.QuoteAsync(new Amount());
                return;
            }
            bool http2 = kind.StartsWith('2');
            string[] words = kind.TrimStart('2').Replace("*", number.ToString()).Split(' ');
            using var response = await client.SendAsync(new(new HttpMethod(words[0]), origins[http2 ? 1 : 0] + words[1])
            {
                Version = http2 ? HttpVersion.Version20 : HttpVersion.Version11,
                VersionPolicy = HttpVersionPolicy.RequestVersionExact,
            });
        }

        foreach (string kind in kinds)
            await SendAsync(kind, 0);
        Console.WriteLine("ready");
        // A service that falls behind gets fewer requests, and no endless queue.
        var room = new SemaphoreSlim(32);
        Task input = Task.Run(Console.In.ReadToEnd);
        var clock = Stopwatch.StartNew();
        for (long sent = 0; !input.IsCompleted; sent++)
        {
            while (sent * 1000 > clock.ElapsedMilliseconds * perSecond)
                Thread.Sleep(1);
            if (room.Wait(0))
                _ = SendAsync(kinds[sent % kinds.Length], sent).ContinueWith(_ => room.Release());
        }
    }
}
