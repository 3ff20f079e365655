<?php
// Works 3 parts in heavy() and 1 part in light(), through many short calls, and sleeps between the two.
// With an argument it does so at that depth.

function step(int $value): int
{
    for ($i = 0; $i < 30; $i++) {
        $value = ($value * 31 + $i) % 1000003;
    }
    return $value;
}

function work(int $steps): int
{
    for ($value = 1; $steps > 0; $steps--) {
        $value = step($value);
    }
    return $value;
}

function heavy(): int
{
    return work(9000) + 1;
}

function light(): int
{
    return work(3000) + 1;
}

function descend(int $depth): void
{
    if ($depth > 0) {
        descend($depth - 1);
    }
    for ($sum = 0;;) {
        $sum += heavy();
        usleep(1000);
        $sum += light();
    }
}

echo "ready\n";
descend((int) ($argv[1] ?? 0));
