<?php

// Prints the place and PHP's own backtrace, and stays there until it is sent a line.
function stop(string $place): bool
{
    echo json_encode([$place, debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)]), "\n";
    fgets(STDIN);
    return true;
}
