<?php
// A request whose time is 40, 25, 15 and 20% in four functions. ?dearness=1.15 makes the last 15% dearer.

function search(int $rounds): int
{
    for ($sum = $i = 0; $i < $rounds; $i++) {
        $sum += $i % 7;
    }
    return $sum;
}

function render(int $rounds): int
{
    for ($sum = $i = 0; $i < $rounds; $i++) {
        $sum += $i % 7;
    }
    return $sum;
}

function audit(int $rounds): int
{
    for ($sum = $i = 0; $i < $rounds; $i++) {
        $sum += $i % 7;
    }
    return $sum;
}

function price(int $rounds): int
{
    for ($sum = $i = 0; $i < $rounds; $i++) {
        $sum += $i % 7;
    }
    return $sum;
}

echo search(400000) + render(250000) + audit(150000) + price((int) (200000 * (float) $_GET['dearness'])), "\n";
