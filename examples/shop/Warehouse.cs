namespace Shop;

/// <summary>Stands for a database.</summary>
class Warehouse
{
    public async Task<Dictionary<int, int>> CountStockAsync(IEnumerable<Product> products)
    {
        await Task.Yield();
        return products.ToDictionary(product => product.Id, product => product.Id * 7 % 40);
    }
}
