<?php
// Gets to the place that its argument names, says so, and stays there. Tests find lines by their comments.

namespace Shop;

function stay(): void
{
    echo "ready\n";
    sleep(600); // stay
}

trait Pricing
{
    public function price(array $items): void
    {
        // phpcs:ignore -- the tests find the next line by its comment
        array_map(function ($item) { // closure
            stay(); // in closure
        }, $items);
    }
}

final class Cart
{
    use Pricing;

    public function __get(string $name)
    {
        $this->price([1]); // in get
    }

    public function __call(string $name, array $arguments)
    {
        return $this->missing; // in call
    }

    public function __destruct()
    {
        stay();
    }
}

function inner()
{
    yield 1;
    stay(); // in inner
}

function middle()
{
    yield from inner(); // in middle
    echo "never\n";
}

function outer()
{
    yield from middle(); // in outer
    echo "never\n";
}

function recurse(int $depth): void
{
    $depth > 1 ? recurse($depth - 1) : stay();
}

function login(
    string $user,
    #[\SensitiveParameter]
    string $password,
    &$attempts
): void {
    stay();
}

function fail(): void
{
    $cart = new Cart();
    throw new \Exception();
}

switch ($argv[1]) {
    case 'methods':
        (new Cart())->total(); // main
        break;
    case 'generators':
        foreach (outer() as $value) {
        }
        break;
    case 'fiber':
        $fiber = new \Fiber('Shop\recurse');
        $fiber->start(1);
        break;
    case 'recurse':
        recurse((int) $argv[2]);
        break;
    case 'arguments':
        $attempts = 3;
        login("ann\e[2J", 'hunter2', $attempts, [1, 2], new \ArrayObject(), 1.5, null, true, str_repeat('x', 999));
        break;
    case 'unwinding':
        fail();
        break;
    case 'shutdown':
        register_shutdown_function('Shop\stay');
        break;
    case 'nap':
        echo "ready\n";
        $start = microtime(true);
        echo sleep(2), ' ', microtime(true) - $start >= 2 ? 'rested' : 'woken', "\n";
}
