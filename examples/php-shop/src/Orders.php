<?php

final class Orders
{
    // POSTGRES is the host of a PostgreSQL, or the folder of its socket.
    public function list(): int
    {
        $address = 'pgsql:host=' . (getenv('POSTGRES') ?: 'localhost') . ';dbname=postgres';
        $database = new PDO($address, 'shop', null, [PDO::ATTR_PERSISTENT => true, PDO::ATTR_EMULATE_PREPARES => true]);
        if (has_incident('slow-query')) {
            // Stands for a table without an index.
            $database->exec('select count(*) from pg_sleep(0.3)'); // slow-query
        }
        if (!has_incident('n-plus-one')) {
            return (int) $database->query('select sum(id % 97) from generate_series(1, 100) id')->fetchColumn();
        }
        $total = 0;
        for ($id = 1; $id <= 100; $id++) {
            $total += $database->query("select max(n) from generate_series(1, $id) n")->fetchColumn(); // n-plus-one
        }
        return $total;
    }

    // CARRIER is the address of ../../carrier.php.
    public function quoteShipping(): string
    {
        $url = getenv('CARRIER') . '/rates' . (has_incident('slow-http') ? '?busy' : '');
        return (string) file_get_contents($url); // slow-http
    }

    public function report(): int
    {
        $rows = [];
        for ($id = has_incident('memory-limit') ? 26000 : 100; $id > 0; $id--) {
            $rows[] = str_pad("order $id", 4000); // memory-limit
        }
        usleep(50000);
        return count($rows);
    }
}
