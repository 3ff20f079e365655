<?php

// Holds memory under each kind of root. At each line of its input it remembers more tickets, and prints its usage.
// With an argument it remembers that many, and never sleeps.

namespace Shop;

class Ticket
{
    public $text;

    public function __construct(int $bytes)
    {
        $this->text = str_repeat('x', $bytes);
    }
}

class Desk
{
    public static $seen = [];
}

class Knot
{
    public $next;
}

function tickets(int $count): array
{
    return array_map(function () {
        return new Ticket(1000);
    }, range(1, $count));
}

function lookup(): void
{
    static $memo;
    $memo = tickets(3000);
}

function closure_with(array $captured): \Closure
{
    return function () use ($captured) {
        return $captured;
    };
}

function generate(): \Generator
{
    $pending = tickets(500);
    yield 1;
}

// The optimiser would drop an object that nothing sees.
function leave_a_cycle(int $bytes): int
{
    $knot = new Knot();
    $knot->next = [$knot, str_repeat('y', $bytes)];
    return spl_object_id($knot);
}

function serve(int $count, bool $busy): void
{
    $rows = tickets(2000);
    do {
        Desk::$seen = array_merge(Desk::$seen, tickets($count));
        echo memory_get_usage(), "\n";
        while ($busy) {
            md5('a');
        }
    } while (fgets(STDIN));
}

gc_disable();
lookup();
leave_a_cycle(300000);
$cache = str_repeat('z', 4 << 20);
$callback = closure_with(tickets(1000));
$storage = new \SplObjectStorage();
foreach (tickets(700) as $ticket) {
    $storage[$ticket] = 1;
}
$generator = generate();
$generator->current();
serve($argv[1] ?? 5000, isset($argv[1]));
