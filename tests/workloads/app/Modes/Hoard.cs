using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

namespace Workloads;

/// <summary>Heaps of a known shape.</summary>
static class Hoard
{
    sealed class Basket
    {
        public readonly byte[] Receipt = new byte[1000];
    }

    sealed class Link
    {
        public Link? Next;
        public Link? Other;
    }

    sealed class Tag { }

    static readonly List<Basket> baskets = new();
    static readonly ConditionalWeakTable<Basket, Tag> tags = new();
    static readonly List<Link?[]> forests = new();
    static Link? chain;

    /// <summary>Each basket alone keeps its receipt alive, and its tag too.</summary>
    [Command("hoard")]
    static int AddBaskets(int count)
    {
        for (int i = 0; i < count; i++)
        {
            baskets.Add(new Basket());
            tags.Add(baskets[^1], new Tag());
        }
        return baskets.Count;
    }

    [Command("hoard-chain")]
    static int AddChain(int count)
    {
        for (int i = 0; i < count; i++)
            chain = new Link { Next = chain };
        return count;
    }

    /// <summary>Lists of ten links, where every second link also points into another list.</summary>
    [Command("hoard-graph")]
    static int AddGraph(int count)
    {
        var heads = new Link?[count / 10];
        var random = new Random(1);
        for (int list = 0; list < heads.Length; list++)
        {
            for (int i = 0; i < 10; i++)
                heads[list] = new Link { Next = heads[list], Other = i % 2 == 0 ? heads[random.Next(list + 1)] : null };
        }
        forests.Add(heads);
        return heads.Length * 10;
    }

    [Command("collections")]
    static int FullCollections() => GC.CollectionCount(2);
}
