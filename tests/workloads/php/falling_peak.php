<?php

// Holds 40 MB, above which its peak rises and falls by a little.

$held = str_repeat('x', 40_000_000);
echo "ready\n";
for ($round = 0;; $round++) {
    $passing = str_repeat('y', $round % 2 === 0 ? 1000 : 100_000);
    memory_reset_peak_usage();
    for ($i = 0; $i < 100_000; $i++) {
        $passing[0] = 'z';
    }
}
