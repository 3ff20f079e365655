using Grpc.Core;
using Microsoft.AspNetCore.Mvc;

namespace Service;

[ApiController]
[Route("api/products")]
public class ProductsController : ControllerBase
{
    [HttpPost("{sku}")]
    public async Task<int> Update(string sku)
    {
        await Task.Delay(1);
        return Work.Product() + sku.Length;
    }
}

public class HomeController : Controller
{
    public int About() => Work.Home();
}

public class PricingService : Pricing.PricingBase
{
    public override async Task<Amount> Quote(Amount request, ServerCallContext context)
    {
        await Task.Yield();
        return new Amount { Value = Work.Quote() };
    }
}
