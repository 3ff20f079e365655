<?php

// Spends its time in a built-in that has no frame from PHP 8.4, and in arithmetic that follows another.

function text(string $text): string
{
    return str_replace('a', 'bb', $text);
}

function texts(array $texts): array
{
    return str_replace('a', 'bb', $texts);
}

function generator(string $text): Generator
{
    yield str_replace('a', 'bb', $text);
}

function arithmetic(int $sum, int $count): int
{
    for ($step = max($sum, 1); $step < $count; $step++) {
    }
    return $step;
}

$text = str_repeat('ab', 100000);
$texts = str_split($text, 200);
echo "ready\n";
while (true) {
    text($text);
    texts($texts);
    generator($text)->current();
    arithmetic(0, 200000);
}
