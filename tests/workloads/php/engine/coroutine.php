<?php

// A stand-in for a coroutine of Swoole: the frame under it has a function and nothing else. The arguments are the
// offsets of the current frame in the executor, and of the function and the caller in a frame.

require __DIR__ . '/stop.php';

function handle(): void
{
    [$current, $function, $caller] = array_map(fn ($bytes) => $bytes / 8, array_slice($GLOBALS['argv'], 1));
    $php = FFI::cdef('struct frame { struct frame *words[10]; }; struct frame *executor_globals[256];');
    $root = $php->executor_globals[$current]->words[$caller];
    for ($word = 0; $word < 10; $word++) {
        if ($word != $function) {
            $root->words[$word] = null;
        }
    }
    stop('a coroutine');
}

call_user_func_array('array_map', ['handle', [1]]);
