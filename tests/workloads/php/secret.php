<?php

// Two functions take turns in the same frame of the VM stack, one of them with a secret.

function greet(string $name): void
{
    for ($i = 0; $i < 20; $i++) {
    }
}

function login(#[\SensitiveParameter] string $password): void
{
    for ($i = 0; $i < 20; $i++) {
    }
}

function serve(string $site): void
{
    while (true) {
        greet('public');
        login('S3CRET');
    }
}

echo "ready\n";
serve('shop');
