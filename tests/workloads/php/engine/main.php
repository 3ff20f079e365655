<?php

// Stops in each kind of code that the engine calls by itself. The other files need a newer PHP.

require __DIR__ . '/stop.php';

final class Magic implements IteratorAggregate, ArrayAccess
{
    public function __get($name)
    {
        return stop('__get');
    }

    public function __set($name, $value)
    {
        stop('__set');
    }

    public function __isset($name)
    {
        return stop('__isset');
    }

    public function __call($name, $arguments)
    {
        return stop("__call $name");
    }

    public static function __callStatic($name, $arguments)
    {
        return stop('__callStatic');
    }

    public function __invoke()
    {
        return stop('__invoke');
    }

    public function __toString(): string
    {
        return (string) stop('__toString');
    }

    public function __clone()
    {
        stop('__clone');
    }

    public function getIterator(): Iterator
    {
        stop('getIterator');
        return new EmptyIterator();
    }

    public function offsetExists($offset): bool
    {
        return stop('offsetExists');
    }

    public function offsetGet($offset): bool
    {
        return stop('offsetGet');
    }

    public function offsetSet($offset, $value): void
    {
        stop('offsetSet');
    }

    public function offsetUnset($offset): void
    {
        stop('offsetUnset');
    }
}

final class Mortal
{
    public $place;
    public $partner;

    public function __construct(string $place)
    {
        $this->place = $place;
    }

    public function __destruct()
    {
        stop($this->place);
    }
}

final class Wrapper
{
    public $context;

    public function stream_open(): bool
    {
        return !stop('a stream wrapper under include');
    }
}

function magic(Magic $magic): void
{
    $magic->other = $magic->some;
    $magic[1] = isset($magic->some, $magic[1]) && $magic[2];
    unset($magic[1]);
    $magic->directly();
    array_map([$magic, 'fromBuiltIn'], [1]);
    Magic::missing();
    $magic();
    $copy = clone $magic;
    foreach ($copy as $_) {
    }
    $magic->text = implode(',', [$magic]) . "$magic";
    Closure::fromCallable([$magic, 'fromClosure'])->__invoke();
    (new ReflectionMethod($magic, '__invoke'))->invoke($magic);
}

function source(string $place): Generator
{
    yield 1;
    stop($place);
    yield 2;
}

function relay(iterable $values): Generator
{
    $before = 1;
    yield from $values;
    return $before;
}

function guarded(string $place): Generator
{
    try {
        yield 1;
    } finally {
        stop($place);
    }
}

function generators(): void
{
    foreach (relay(relay(source('yield from, three deep'))) as $_) {
    }
    iterator_to_array(relay(new IteratorIterator(source('yield from an iterator'))), false);
    max(...relay(source('a generator that is unpacked')));

    $shared = source('a generator that two others share');
    [$first, $second] = [relay($shared), relay(relay($shared))];
    $first->current();
    $second->current();
    $second->next();

    $dropped = guarded('a generator that is dropped');
    $dropped->current();
    $dropped = null;

    $thrownInto = relay(guarded('Generator::throw'));
    $thrownInto->current();
    try {
        $thrownInto->throw(new Exception());
    } catch (Exception $exception) {
    }
}

function fail(): void
{
    $local = new Mortal('a destructor while an exception unwinds');
    throw new Exception();
}

function destructors(): void
{
    new Mortal('a destructor of an unused value');
    $cycle = new Mortal('a destructor under the collector');
    $cycle->partner = $cycle;
    $cycle = null;
    gc_collect_cycles();
    try {
        fail();
    } catch (Exception $exception) {
    }
}

function handlers(): void
{
    set_error_handler(function (): bool {
        return stop('an error handler');
    });
    trim($undefined . '');
    hex2bin('odd');
    restore_error_handler();

    spl_autoload_register(function (string $class): void {
        stop("loading $class");
        eval("class $class { const VALUE = 1; } stop('eval');");
    });
    new Constructed();
    class_exists('Asked');
    eval('class Child extends Inherited {}');

    stream_wrapper_register('made', Wrapper::class);
    @include 'made://up';

    ob_start(function (): string {
        // It cannot print through PHP's output.
        fwrite(STDOUT, json_encode(['an output handler', debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS)]) . "\n");
        fgets(STDIN);
        return '';
    });
    ob_end_flush();

    (new class {
        public function run(): void
        {
            stop('an anonymous class');
        }
    })->run();
}

magic(new Magic());
generators();
destructors();
handlers();
foreach (['8.1', '8.4'] as $version) {
    if (version_compare(PHP_VERSION, $version, '>=')) {
        require __DIR__ . "/since-$version.php";
    }
}

register_shutdown_function('stop', 'a shutdown function');
set_exception_handler(function (): void {
    stop('an exception handler');
});
$last = new Mortal('the end');
throw new Exception();
