<?php
// A lightly loaded service: ten bursts of work a second, which add up to the share of a core that is given.

function cpu_seconds(): float
{
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']
        + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

function serve(int $depth): int
{
    if ($depth > 0) {
        return serve($depth - 1) + 1;
    }
    for ($value = 1, $i = 0; $i < 20000; $i++) {
        $value = ($value * 31 + $i) % 1000003;
    }
    return $value;
}

$share = (float) $argv[1];
echo "ready\n";
for ($goal = cpu_seconds();; usleep((int) ((1 - $share) * 100000))) {
    for ($goal += $share / 10; cpu_seconds() < $goal;) {
        serve(20);
    }
}
