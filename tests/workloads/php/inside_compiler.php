<?php

// Deep recursion while a compilation is under way: in its error handler, and beside a fiber that is parked in one.

function depth(int $n): int
{
    return $n === 0 ? 0 : 1 + depth($n - 1);
}

set_error_handler(function (): bool {
    echo depth(200000), "\n";
    return true;
});
eval('function deprecated($optional = 1, $required) {}');
restore_error_handler();

class Parking
{
    /** @var resource|null */
    public $context;

    public function stream_open(): bool
    {
        Fiber::suspend();
        return false;
    }
}

stream_wrapper_register('parking', Parking::class);
$fiber = new Fiber(function (): void {
    @include 'parking://file';
});
$fiber->start();
echo depth(200000), "\n";
