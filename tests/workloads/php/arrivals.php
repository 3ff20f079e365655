<?php
// Does jobs that spend 40, 40 and 20% of their work in first(), second() and third(), and sleeps in rest()
// until the next one arrives. It then prints the microseconds of CPU time that each took, by its own measure.
//
// An order is a query string, or in the CLI a line of input: kind=fixed&period_ms=4&work_ms=1&cpu_seconds=2.
// The other kinds are random and saturated.

function cpu_microseconds(): int
{
    $used = getrusage();
    return ($used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']) * 1000000
        + $used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec'];
}

function work(int $steps): int
{
    for ($value = 1; $steps > 0; $steps--) {
        $value = ($value * 31 + $steps) % 1000003;
    }
    return $value;
}

function first(int $steps): int
{
    work($steps);
    return cpu_microseconds();
}

function second(int $steps): int
{
    work($steps);
    return cpu_microseconds();
}

function third(int $steps): int
{
    work($steps);
    return cpu_microseconds();
}

function rest(int $until_ns): int
{
    $left_ns = $until_ns - hrtime(true);
    if ($left_ns > 0) {
        usleep(intdiv($left_ns, 1000));
    }
    return cpu_microseconds();
}

function steps_for(float $milliseconds): int
{
    $before = cpu_microseconds();
    work(200000);
    return (int) (2e8 * $milliseconds / max(1, cpu_microseconds() - $before));
}

function gap_ns(string $kind, float $period_ms): int
{
    $periods = ['fixed' => 1, 'random' => -log(mt_rand(1, 1000000) / 1000000), 'saturated' => 0][$kind];
    return (int) ($periods * $period_ms * 1e6);
}

function serve(array $order): string
{
    $fifth = steps_for($order['work_ms'] / 5);
    $used = ['first' => 0, 'second' => 0, 'third' => 0, 'rest' => 0];
    $next_ns = hrtime(true);
    $clock = cpu_microseconds();
    for ($end = $clock + 1e6 * $order['cpu_seconds']; $clock < $end;) {
        foreach (['first' => 2 * $fifth, 'second' => 2 * $fifth, 'third' => $fifth] as $phase => $steps) {
            $used[$phase] += -$clock + ($clock = $phase($steps));
        }
        // Jobs that came in the meantime are turned away, so the next one starts on the beat.
        do {
            $next_ns += gap_ns($order['kind'], (float) $order['period_ms']);
        } while ($order['kind'] !== 'saturated' && $next_ns < hrtime(true));
        $used['rest'] += -$clock + ($clock = rest($next_ns));
    }
    return json_encode($used) . "\n";
}

if (PHP_SAPI !== 'cli') {
    exit(serve($_GET));
}
echo "ready\n";
while (($line = fgets(STDIN)) !== false) {
    parse_str(trim($line), $order);
    echo serve($order);
}
