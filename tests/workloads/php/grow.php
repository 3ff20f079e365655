<?php

// At a line of its input it computes, and then fills its memory until it dies.

function compute(): void
{
    for ($end = hrtime(true) + 300e6; hrtime(true) < $end;) {
        md5('a');
    }
}

function collect(): void
{
    for ($rows = [];;) {
        $rows[] = str_repeat('x', 20000) . count($rows);
        for ($i = 0; $i < 2000; $i++) {
            md5('a');
        }
    }
}

echo "ready\n";
fgets(STDIN);
compute();
collect();
