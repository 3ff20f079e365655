<?php

// Each line of the input has a number of threads, and of requests for each.

echo "ready\n";
while ($line = fgets(STDIN)) {
    serve_on_threads(__DIR__ . '/request.php', ...array_map('intval', explode(' ', $line)));
    echo "done\n";
}
