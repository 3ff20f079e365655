<?php
// Real libraries with many short calls, in three phases. With "calls" it prints which function calls which,
// and with "excimer SECONDS" that profiler's stacks.

require '/usr/share/php/PhpParser/autoload.php';
require '/usr/share/php/Twig/autoload.php';

function parse_phase(PhpParser\Parser $parser, string $source): array
{
    return $parser->parse($source);
}

function print_phase(array $tree): string
{
    return (new PhpParser\PrettyPrinter\Standard())->prettyPrintFile($tree);
}

function render_phase(Twig\Environment $twig, array $rows): string
{
    return $twig->render('page', ['rows' => $rows]);
}

$parser = (new PhpParser\ParserFactory())->create(PhpParser\ParserFactory::PREFER_PHP7);
$source = file_get_contents('/usr/share/php/PhpParser/NameContext.php');
$page = '{% for row in rows %}<li>{{ row.name|upper }} {{ row.price|number_format(2) }}</li>{% endfor %}';
$twig = new Twig\Environment(new Twig\Loader\ArrayLoader(['page' => $page]));
$rows = array_map(fn ($id) => ['name' => "<item $id>", 'price' => $id * 1.5], range(1, 300));
$round = function () use ($parser, $source, $twig, $rows): void {
    print_phase(parse_phase($parser, $source));
    render_phase($twig, $rows);
};
$round();

$mode = $argv[1] ?? '';
if ($mode === 'calls') {
    tideways_xhprof_enable();
    $round();
    echo implode("\n", array_keys(tideways_xhprof_disable())), "\n";
} elseif ($mode === 'excimer') {
    $profiler = new ExcimerProfiler();
    $profiler->setPeriod(0.001);
    $profiler->start();
    for ($end = microtime(true) + (float) $argv[2]; microtime(true) < $end;) {
        $round();
    }
    $profiler->stop();
    echo $profiler->getLog()->formatCollapsed();
} else {
    for (print "ready\n";;) {
        $round();
    }
}
