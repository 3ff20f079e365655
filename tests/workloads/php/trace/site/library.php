<?php
// Preloaded, or else required by index.php.

function square(int $n): int
{
    return $n * $n;
}

function sum_of_squares(int $count): int
{
    for ($sum = 0; $count > 0; $count--) {
        $sum += square($count);
    }
    return $sum;
}
