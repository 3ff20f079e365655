<?php

function work_aaa(): int
{
    for ($sum = $i = 0; $i < 1000000; $i++) {
        $sum += $i % 7;
    }
    return $sum;
}

work_aaa();
