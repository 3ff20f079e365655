<?php

// The shop's worker, which sends its mail. Unlike a request, it keeps its memory.

require __DIR__ . '/src/incidents.php';

final class Mailer
{
    /** @var list<string> */
    private static array $sent = [];

    public function send(int $order): void
    {
        $letter = '';
        for ($line = 0; $line < 1000; $line++) {
            $letter .= md5("order $order, line $line") . "\n"; // growing-heap
        }
        if (has_incident('growing-heap')) {
            self::$sent[] = $letter;
        }
    }
}

echo "ready\n";
for ($order = 1;; $order++) {
    (new Mailer())->send($order);
    usleep(10000);
}
