<?php

// phpcs:ignoreFile -- it does not know property hooks

class Hooked
{
    public int $total {
        get => (int) stop('a get hook');
        set {
            stop('a set hook');
        }
    }

    public function take(int $value): void
    {
    }
}

final class Derived extends Hooked
{
    public int $total {
        get => parent::$total::get();
    }
}

final class Lazy
{
    public int $value = 0;
}

function hooks(Hooked $hooked): void
{
    // From its second time, an instruction runs the hook without leaving the interpreter's loop.
    for ($time = 0; $time < 2; $time++) {
        $value = $hooked->total;
        $hooked->take($hooked->total);
    }
    $hooked->total += $value;
}

function undefinedArgument(): void
{
    set_error_handler(fn (): bool => stop('an undefined argument of a frameless built-in'));
    $missing = is_numeric($undefined);
    restore_error_handler();
}

hooks(new Hooked());
(new Derived())->total;
undefinedArgument();
new ReflectionClass(Lazy::class)->newLazyGhost(function (): void {
    stop('a lazy object');
})->value;
