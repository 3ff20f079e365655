<?php

function work_bbb(): int
{
    for ($sum = $i = 0; $i < 1000000; $i++) {
        $sum += $i % 7;
    }
    return $sum;
}

work_bbb();
