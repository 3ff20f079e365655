<?php

// Three workers want one lock. The first lets go at a line of input, and whoever gets it then keeps it.

function first(): void
{
    fgets(STDIN);
}

function later(): void
{
    sleep(60);
}

foreach (['first', 'later', 'later'] as $work) {
    if (pcntl_fork() === 0) {
        $file = fopen(__FILE__, 'r');
        flock($file, LOCK_EX);
        $work();
        exit;
    }
    usleep(100000);
}
echo "ready\n";
sleep(60);
