<?php

// Sleeps under one of each kind of code that has no name of its own. The argument is Twig's autoloader.

require $argv[1];

$root = dirname(__DIR__);
$billing = require "$root/src/Billing/job.php";
$shipping = require "$root/src/Shipping/job.php";
$first = new class {
    public function run(Closure $next): void
    {
        $next();
    }
};
$second = new class {
    public function run(Closure $next): void
    {
        $next();
    }
};
$twig = new Twig\Environment(new Twig\Loader\FilesystemLoader("$root/templates"), ['cache' => "$root/cache"]);
$sleep = fn () => usleep(100_000);
$last = fn () => $twig->render('page.twig', ['next' => $sleep]);
$include = function () use ($root, $last): void {
    require "$root/src/Shipping/run.php";
};

$last();
echo "ready\n";
while (true) {
    $billing(fn () => $shipping(
        fn () => $first->run(
            fn () => $second->run($include)
        )
    ));
}
