<?php
// Runs one function for each line of its input, "name argument...", and then prints "done".

namespace Shop;

final class Cart
{
    public function total(int $count, string $currency): int
    {
        return price($count) * 2;
    }

    public function __toString(): string
    {
        echo "user code ran\n";
        return '';
    }

    public function __debugInfo(): array
    {
        echo "user code ran\n";
        return [];
    }

    public function __call(string $name, array $arguments)
    {
        return $name;
    }
}

function price(int $count): int
{
    return $count + 1;
}

function take(...$values): void
{
}

function login(
    string $user,
    #[\SensitiveParameter]
    string $password
): bool {
    return true;
}

function refuse(): void
{
    throw new \DomainException('out of stock');
}

function numbers(): \Generator
{
    yield 10;
    return 20;
}

function add($a, $b)
{
    return $a + $b;
}

function tour(): void
{
    $cart = new Cart();
    $total = $cart->total(3, 'EUR'); // the call site
    take(null, true, 1.5, [1, 2], $cart, STDIN, "a\"\n\e[31m\xff", str_repeat('é', 5000));
    login('ann', 'hunter2');
    try {
        refuse();
    } catch (\DomainException $exception) {
    }
    foreach (numbers() as $number) {
    }
    $name = $cart->missing();
    add($total, 2);
    $prices = array_map('Shop\price', [7]);
}

function pause(): int
{
    return \Fiber::suspend(1);
}

function fiber(): void
{
    $fiber = new \Fiber(function () {
        $value = pause();
    });
    $fiber->start();
    $price = price(1);
    $fiber->resume(5);
}

function repeat(int $count): void
{
    for ($i = 0; $i < $count; $i++) {
        $price = price($i);
    }
}

function nap(int $milliseconds): void
{
    $start = hrtime(true);
    usleep($milliseconds * 1000);
    if (hrtime(true) - $start < $milliseconds * 1e6) {
        echo "woken early\n";
    }
}

function mixed(): void
{
    repeat(100);
    nap(300);
    repeat(100);
}

function forever(): void
{
    while (true) {
        mixed();
        time_nanosleep(0, 50000000);  // so that sampling can tell one round from the next
    }
}

function descend(int $depth, bool $suspend): int
{
    if ($suspend && $depth % 500 === 0) {
        \Fiber::suspend();
    }
    return $depth === 0 ? 0 : 1 + descend($depth - 1, $suspend);
}

function deep(): void
{
    echo descend(1000000, false), "\n";
    if (class_exists('Fiber')) {
        $fiber = new \Fiber('Shop\descend');
        for ($fiber->start(200000, true); !$fiber->isTerminated(); $fiber->resume());
        if ($fiber->getReturn() !== 200000) {
            echo "wrong in a fiber\n";
        }
    }
}

function fork(): void
{
    if (($child = pcntl_fork()) === 0) {
        repeat(7);
        echo getmypid(), "\n";
        fgets(STDIN);  // until the test has looked at it
        exit;
    }
    repeat(3);
    pcntl_waitpid($child, $status);
}

function state(): void
{
    ob_start();
    (new \ReflectionExtension('hotprobe'))->info();
    echo preg_match('/Switch => on/', ob_get_clean()) ? "on\n" : "off\n";
}

echo "ready\n";
while (($line = fgets(STDIN)) !== false) {
    $words = explode(' ', trim($line));
    ('Shop\\' . array_shift($words))(...$words);
    echo "done\n";
}
