namespace Shop;

record Offer(int Id, string Name, decimal Price, int InStock);

class Storefront
{
    readonly Catalog catalog;
    readonly Warehouse warehouse;

    public Storefront(Catalog catalog, Warehouse warehouse) => (this.catalog, this.warehouse) = (catalog, warehouse);

    public async Task<Offer[]> FindOffersAsync(string search)
    {
        List<Product> products = catalog.Search(search);
        Dictionary<int, int> stock = await warehouse.CountStockAsync(products);
        return products
            .Select(product => new Offer(product.Id, product.Name, Discount(product, stock[product.Id]), stock[product.Id]))
            .OrderBy(offer => offer.Price)
            .ToArray();
    }

    static decimal Discount(Product product, int inStock) =>
        inStock > 20 ? Math.Round(product.Price * 0.85m, 2) : product.Price;
}
