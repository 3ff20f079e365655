using System.Text;

namespace Shop;

record Product(int Id, string Name, decimal Price);

class Catalog
{
    static readonly string[] Colours = { "Blue", "Green", "Red", "White", "Black", "Oak", "Brass", "Grey" };
    static readonly string[] Things = { "Lamp", "Chair", "Desk", "Shelf", "Rug", "Mirror", "Clock" };

    readonly Product[] products = Enumerable.Range(1, 1000)
        .Select(id => new Product(id, $"{Colours[id % Colours.Length]} {Things[id % Things.Length]}, No. {id}", 10 + id % 90))
        .ToArray();

    public List<Product> Search(string query)
    {
        string[] words = Normalize(query).Split(' ', StringSplitOptions.RemoveEmptyEntries);
        var found = new List<Product>();
        foreach (Product product in products)
        {
            // The mistake: every name is normalised again for every search.
            string name = Normalize(product.Name);
            if (Array.TrueForAll(words, name.Contains))
                found.Add(product);
        }
        return found;
    }

    static string Normalize(string text)
    {
        var normalized = new StringBuilder();
        foreach (char character in text)
            normalized.Append(char.IsLetterOrDigit(character) ? char.ToLowerInvariant(character) : ' ');
        return normalized.ToString();
    }
}
