<?php
// A small shop with faults for hotprobe to find: a search that repeats its work, and a gateway that waits.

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

    public function refund(int $cents): string
    {
        // Stands for a service that accepts the connection and never answers.
        [$connection, $service] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0) ?: exit(1);
        fwrite($connection, "refund $cents\n");
        return fgets($connection) ?: 'no answer';
    }
}

header('Content-Type: application/json');
switch (parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH)) {
    case '/checkout':
        echo json_encode((new Gateway())->charge(1999));
        break;
    case '/refund':
        echo json_encode((new Gateway())->refund(1999));
        break;
    default:
        echo json_encode(array_slice((new Catalog())->search((string) ($_GET['search'] ?? '')), 0, 10));
}
