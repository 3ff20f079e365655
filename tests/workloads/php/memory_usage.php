<?php

$freed = str_repeat('x', 30 << 20);
unset($freed);
$kept = str_repeat('x', 10 << 20);
echo memory_get_usage(), ' ', memory_get_peak_usage(), "\n";
sleep(600);
