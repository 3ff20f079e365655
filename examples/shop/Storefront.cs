namespace Shop;

record Offer(int Id, string Name, decimal Price, int InStock);

class Storefront
{
    readonly Catalog catalog;
    readonly Warehouse warehouse;
    readonly Labels labels;

    public Storefront(Catalog catalog, Warehouse warehouse, Labels labels) =>
        (this.catalog, this.warehouse, this.labels) = (catalog, warehouse, labels);

    public async Task<Offer[]> FindOffersAsync(string search)
    {
        List<Product> products = catalog.Search(search);
        Dictionary<int, int> stock = await warehouse.CountStockAsync(products);
        return products
            .Select(product => new Offer(product.Id, labels.For(product), Discount(product, stock[product.Id]), stock[product.Id]))
            .OrderBy(offer => offer.Price)
            .ToArray();
    }

    static decimal Discount(Product product, int inStock) =>
        inStock > 20 ? Math.Round(product.Price * 0.85m, 2) : product.Price;
}
