<?php

final class Products
{
    /** @return list<int> */
    public function show(int $id): array
    {
        if (has_incident('rare-slow') && $id % 200 === 0) {
            $this->refreshReviews();
        }
        return array_map($this->priceWithTax(...), range($id, $id + 29));
    }

    // Stands for a cache that has expired.
    private function refreshReviews(): void
    {
        usleep(800000); // rare-slow
    }

    public function recommend(): int
    {
        $sales = range(1, has_incident('hot-method') ? 5000 : 100);
        $pairs = 0;
        foreach ($sales as $one) {
            $pairs += count(array_keys($sales, $one * 7 % 2500)); // hot-method
        }
        return $pairs;
    }

    public function export(): int
    {
        $total = 0;
        for ($id = has_incident('dear-helper') ? 20000 : 20; $id > 0; $id--) {
            $total += $this->priceWithTax($id);
        }
        return $total;
    }

    private function priceWithTax(int $id): int
    {
        return crc32(hash('sha256', str_repeat("rule $id;", 300))) % 10000; // dear-helper
    }
}
