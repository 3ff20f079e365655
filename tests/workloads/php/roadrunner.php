<?php

// Stands in for a worker of RoadRunner: the same class waits, and the same keys of $_SERVER are set. It takes its
// requests from the FIFO that is its argument, a path on each line. Its query may give the microseconds to take.

namespace Spiral\RoadRunner;

class Worker
{
    /** @param resource $requests */
    public function waitPayload($requests): string
    {
        return trim(fgets($requests));
    }
}

function serve(): void
{
    usleep((int) parse_url($_SERVER['REQUEST_URI'], PHP_URL_QUERY) ?: 600_000);
}

$requests = fopen($argv[1], 'r+');
echo "ready\n";
for ($worker = new Worker();;) {
    $path = $worker->waitPayload($requests);
    $_SERVER = ['REQUEST_URI' => "http://shop$path", 'REQUEST_TIME_FLOAT' => microtime(true)];
    $_SERVER['REQUEST_METHOD'] = 'GET';
    serve();
    echo "served\n";
}
