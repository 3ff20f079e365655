<?php

function digest(int $rounds): string
{
    for ($text = ''; $rounds > 0; $rounds--) {
        $text = md5($text);
    }
    return $text;
}

function work_for_all(): string
{
    return digest(3000);
}

function work_for_search(): string
{
    return digest(10000);
}

function work_for_user(): string
{
    return digest(10000);
}

function work_for_file(): string
{
    return digest(10000);
}
