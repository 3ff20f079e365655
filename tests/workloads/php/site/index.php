<?php
// A front controller. /alpha and /beta do the same amount of work, in files that differ only in their names.

final class Gateway
{
    public function charge(string $card, int $seconds): void
    {
        sleep($seconds);
    }
}

$path = parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH);
if ($path === '/pay') {
    (new Gateway())->charge('4111', (int) ($_GET['seconds'] ?? 600));
} elseif ($path === '/alpha') {
    require __DIR__ . '/aaa.inc';
} elseif ($path === '/beta') {
    require __DIR__ . '/bbb.inc';
}
echo "done\n";
