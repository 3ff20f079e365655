<?php

// Stands in for a worker of RoadRunner: the same class waits, and the same keys of $_SERVER are set. It takes its
// requests from the FIFO that is its argument, a path on each line.

namespace Spiral\RoadRunner;

class Worker
{
    public function waitPayload(string $fifo): string
    {
        return trim(file_get_contents($fifo));
    }
}

function serve(): void
{
    usleep(600_000);
}

echo "ready\n";
for ($worker = new Worker();;) {
    $path = $worker->waitPayload($argv[1]);
    $_SERVER = ['REQUEST_URI' => "http://shop$path", 'REQUEST_TIME_FLOAT' => microtime(true)];
    $_SERVER['REQUEST_METHOD'] = 'GET';
    serve();
}
