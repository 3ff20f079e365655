<?php

// Runs a slow prepared statement again and again, in the way that its first argument names.
// The second is MariaDB's socket.

namespace Shop;

const NAP = 'select sleep(0.2) as meant';

function assigned(\mysqli $database): void
{
    $other = $database->prepare('select 1 as other');
    $statement = $database->prepare('select sleep(0.2) as meant');
    $statement->execute();
}

function reused(\mysqli $database): void
{
    $text = 'select 1 as other';
    $statement = mysqli_prepare($database, $text);
    $text = implode([NAP]);
    $statement = mysqli_prepare($database, $text);
    for ($round = 0; $round < 3; $round++) {
        run($statement);
    }
}

function run(\mysqli_stmt $statement): void
{
    mysqli_stmt_execute($statement);
}

function cached(\mysqli $database): void
{
    static $statement;
    if (!$statement) {
        $statement = $database->stmt_init();
        $statement->prepare('select sleep(0.2) as meant');
    }
    $statement->execute();
}

function branched(\mysqli $database): void
{
    if ($database->thread_id > 0) {
        $statement = $database->prepare('select sleep(0.2) as meant');
    } else {
        $statement = $database->prepare('select 1 as other');
    }
    $statement->execute();
}

function overwritten(\mysqli $database): void
{
    $text = implode([NAP]);
    $statement = $database->prepare($text);
    $text = implode(['select 1 as other', $database->error]);
    $statement->execute();
    $statement->get_result();
    $database->query($text);
}

function elsewhere(\mysqli $database): \mysqli_stmt
{
    return $database->prepare(NAP);
}

function replaced(\mysqli $database): void
{
    $statement = $database->prepare('select 1 as other');
    $statement = elsewhere($database);
    $statement->execute();
}

function wrapped(\mysqli $database): void
{
    $wrapper = new class {
        public function prepare(\mysqli $database, string $value): \mysqli_stmt
        {
            return elsewhere($database);
        }
    };
    $statement = $wrapper->prepare($database, 'a private value');
    $statement->execute();
}

function included(\mysqli $database): void
{
    $text = str_pad(NAP, 4 << 20);
    $statement = $database->prepare($text);
    eval('unset($text); gc_mem_caches(); $statement->execute();');
}

$database = new \mysqli(null, 'root', '', '', 0, $argv[2]);
for (print "ready\n";;) {
    (__NAMESPACE__ . '\\' . $argv[1])($database);
}
