<?php

#[Attribute]
final class Marker
{
    public function __construct(string $place)
    {
        stop($place);
    }
}

#[Marker('an attribute')]
function defaults($first = new Marker('a default value'), $second = 0): void
{
}

function suspending(string $place): void
{
    try {
        Fiber::suspend();
    } finally {
        foreach (relay(source($place)) as $_) {
        }
    }
}

function fibers(): void
{
    $outer = new Fiber(function (): void {
        $inner = new Fiber('suspending');
        $inner->start('a fiber in a fiber');
        $inner->resume();
    });
    $outer->start();

    $thrownInto = new Fiber('suspending');
    $thrownInto->start('Fiber::throw');
    try {
        $thrownInto->throw(new Exception());
    } catch (Exception) {
    }

    $dropped = new Fiber('suspending');
    $dropped->start('a fiber that is dropped');
    $dropped = null;

    (new Fiber(function (): void {
        $cycle = new Mortal('the collector in a fiber');
        $cycle->partner = $cycle;
        $cycle = null;
        gc_collect_cycles();
    }))->start();
}

(new ReflectionFunction('defaults'))->getAttributes()[0]->newInstance();
defaults();
defaults(second: 1);
fibers();
