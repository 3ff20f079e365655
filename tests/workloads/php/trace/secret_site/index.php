<?php

// Sleeps with secrets on its stack. One of them is the end of the request's path.

function unlock(#[\SensitiveParameter] string $words): void
{
    put('api_token', 'hunter-2');
}

function put(string $name, string $value): void
{
    setPassword('hunter-3');
}

function setPassword(string $value): void
{
    encrypt('text', 'hunter-4');
}

function encrypt(string $text, string $key): void
{
    sleep(600);
}

if (str_contains($_SERVER['REQUEST_URI'], '/reset/')) {
    unlock(basename($_SERVER['REQUEST_URI']));
}
