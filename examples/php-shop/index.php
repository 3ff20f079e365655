<?php
// A small shop with two faults for hotprobe to find: a search that repeats its work, and a checkout that waits.

final class Catalog
{
    private const COLOURS = ['Blue', 'Red', 'Green', 'Black'];
    private const THINGS = ['Lamp', 'Chair', 'Desk', 'Shelf', 'Rug'];

    /** @return list<string> */
    public function search(string $query): array
    {
        $found = [];
        for ($id = 0; $id < 4000; $id++) {
            $name = self::COLOURS[$id % 4] . ' ' . self::THINGS[$id % 5] . " No. $id";
            if (strpos($this->normalize($name), $this->normalize($query)) !== false) {
                $found[] = $name;
            }
        }
        return $found;
    }

    private function normalize(string $text): string
    {
        $letters = '';
        foreach (str_split(strtolower($text)) as $letter) {
            $letters .= $letter >= 'a' && $letter <= 'z' ? $letter : ' ';
        }
        return $letters;
    }
}

final class Gateway
{
    public function charge(int $cents): string
    {
        usleep(8000);
        return "paid $cents";
    }
}

header('Content-Type: application/json');
echo json_encode(
    parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH) === '/checkout'
        ? (new Gateway())->charge(1999)
        : array_slice((new Catalog())->search((string) ($_GET['search'] ?? '')), 0, 10)
);
