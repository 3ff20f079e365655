<?php

// A site with a fault behind each path.

class Desk
{
    public static array $seen = [];
}

function work_quickly(): void
{
    usleep(3_000);
}

function work_slowly(): void
{
    for ($end = hrtime(true) + 400e6; hrtime(true) < $end;) {
        md5('a');
    }
}

function hold_session(): void
{
    session_save_path(sys_get_temp_dir());
    session_start();
    sleep(60);
}

function hold_file(): void
{
    flock($file = fopen(__FILE__, 'r'), LOCK_EX);
    sleep(60);
}

function remember_all(): void
{
    for ($i = 0;; $i++) {
        Desk::$seen[$i % 64][] = str_repeat('x', 10_000) . $i;
        if ($i % 50 === 0) {
            usleep(5_000);
        }
    }
}

switch (explode('/', strtok($_SERVER['REQUEST_URI'], '?'))[1]) {
    case 'orders':
        return isset($_GET['slow']) ? work_slowly() : work_quickly();
    case 'blog':
        return usleep(20_000);
    case 'missing':
        return http_response_code(404);
    case 'session':
        return hold_session();
    case 'file':
        return hold_file();
    case 'import':
        return remember_all();
    case 'hang':
        return sleep(60);
}
