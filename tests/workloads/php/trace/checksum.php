<?php
// Uses every way to call, and prints a digest of all that it saw, the order of destructors included. It repeats
// that until its input ends, and prints again whenever a round differs.

function fib(int $n): int
{
    return $n < 2 ? $n : fib($n - 1) + fib($n - 2);
}

final class Noisy
{
    public static $log = [];
    private $name;

    public function __construct(string $name)
    {
        $this->name = $name;
    }

    public function __destruct()
    {
        self::$log[] = $this->name;
    }

    public function __get($name)
    {
        return strrev($name);
    }

    public static function __callStatic($name, $arguments)
    {
        return $name . count($arguments);
    }
}

function unused_result()
{
    $local = new Noisy('local');
    return new Noisy('result');
}

function leaves(int $depth): Generator
{
    try {
        if ($depth > 0) {
            yield from leaves($depth - 1);
        }
        Noisy::$log[] = yield $depth;
    } finally {
        Noisy::$log[] = "finally $depth";
    }
}

function fail(int $depth, &$count): void
{
    $count++;
    $guard = new Noisy("guard $depth");
    $depth === 0 ? intdiv(1, $depth) : fail($depth - 1, $count);
}

function backtrace($declared): array
{
    return [func_get_args(), array_column(debug_backtrace(), 'function')];
}

function one_round(): string
{
    Noisy::$log = [];
    $seen = [fib(15), (new Noisy('magic'))->property, Noisy::anything(1, 2), backtrace(1, 'extra')];
    unused_result();
    $seen[] = iterator_to_array(leaves(4), false);
    leaves(2)->send('abandoned');
    try {
        fail(5, $count);
    } catch (DivisionByZeroError $error) {
        $seen[] = [$count, $error->getLine(), count($error->getTrace())];
        $error = null;
    }
    $words = ['pear', 'fig', 'apple'];
    usort($words, function ($a, $b) {
        return strlen($a) <=> strlen($b);
    });
    $seen[] = [$words, eval('return fib(7);'), call_user_func('fib', 8), Closure::fromCallable('fib')->__invoke(9)];
    if (class_exists('Fiber')) {
        $fiber = new Fiber(function (int $n) {
            $guard = new Noisy('fiber');
            while (true) {
                $n += Fiber::suspend(fib($n));
            }
        });
        $seen[] = [$fiber->start(3), $fiber->resume(2), $fiber->resume(4)];
        $fiber = null;
    }
    return md5(serialize([$seen, Noisy::$log]));
}

stream_set_blocking(STDIN, false);
$last = null;
do {
    if (($digest = one_round()) !== $last) {
        echo $last = $digest, "\n";
    }
} while (fgets(STDIN) === false && !feof(STDIN));
echo function_exists('opcache_get_status') && (opcache_get_status()['jit']['on'] ?? false) ? "jit\n" : "no jit\n";
