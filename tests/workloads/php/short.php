<?php
// Uses 30 ms of CPU time in compute(), prints the exact microseconds and exits.

function cpu_microseconds(): int
{
    $used = getrusage();
    return ($used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']) * 1000000
        + $used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec'];
}

function compute(): int
{
    for ($start = cpu_microseconds(), $value = 1; cpu_microseconds() - $start < 30000;) {
        for ($i = 0; $i < 10000; $i++) {
            $value = ($value * 31 + $i) % 1000003;
        }
    }
    return cpu_microseconds() - $start;
}

echo compute(), "\n";
