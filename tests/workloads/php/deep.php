<?php
// Works at the bottom of 50 different functions.

for ($level = 1; $level < 50; $level++) {
    eval("function level$level() { level" . ($level + 1) . '(); }');
}

function level50(): void
{
    echo "ready\n";
    for ($sum = 0;; $sum = ($sum + 1) % 1000) {
    }
}

level1();
