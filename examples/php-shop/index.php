<?php
// A small shop with faults for hotprobe to find: a search that repeats its work, a gateway that waits, and the
// incidents that ../README.md lists.

foreach (['incidents', 'Products', 'Orders', 'Account'] as $part) {
    require __DIR__ . "/src/$part.php";
}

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
        usleep(has_incident('saturated-pool') ? 1000000 : 8000); // saturated-pool
        return "paid $cents";
    }

    public function refund(int $cents): string
    {
        // Stands for a service that accepts the connection and never answers.
        [$connection, $service] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0) ?: exit(1);
        fwrite($connection, "refund $cents\n");
        return fgets($connection) ?: 'no answer';
    }
}

header('Content-Type: application/json');
$path = explode('/', (string) parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH));
echo json_encode(match (isset($path[2]) ? "$path[1]/id" : $path[1]) {
    'checkout' => (new Gateway())->charge(1999),
    'refund' => (new Gateway())->refund(1999),
    'products/id' => (new Products())->show((int) $path[2]),
    'recommendations' => (new Products())->recommend(),
    'export' => (new Products())->export(),
    'orders' => (new Orders())->list(),
    'shipping' => (new Orders())->quoteShipping(),
    'report' => (new Orders())->report(),
    'account' => (new Account())->show(),
    default => array_slice((new Catalog())->search((string) ($_GET['search'] ?? '')), 0, 10),
});
