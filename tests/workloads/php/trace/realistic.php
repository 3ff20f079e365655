<?php
// Parses and prints PHP source with php-parser, and compiles and renders a page with Twig. For each line of its
// input, "ROUNDS [tideways|xdebug]", it does that many rounds under that tracer, and prints the seconds they took.

require '/usr/share/php/PhpParser/autoload.php';
require '/usr/share/php/Twig/autoload.php';

const PAGE = '{% for item in items %}<li class="{{ cycle(["odd", "even"], loop.index) }}">{{ item.name|title }}:
    {{ item.price|number_format(2) }}{% if item.tags %} ({{ item.tags|join(", ") }}){% endif %}</li>{% endfor %}';

$source = file_get_contents('/usr/share/php/PhpParser/NodeTraverser.php');
$parser = new PhpParser\Parser\Php7(new PhpParser\Lexer());
$twig = new Twig\Environment(new Twig\Loader\ArrayLoader(['page' => PAGE]));
$items = array_map(fn ($n) => ['name' => "item <$n>", 'price' => $n * 1.5, 'tags' => ['new', "t$n"]], range(1, 300));

function one_round($parser, $source, $twig, $items): void
{
    $traverser = new PhpParser\NodeTraverser();
    $traverser->addVisitor(new PhpParser\NodeVisitor\NameResolver());
    (new PhpParser\PrettyPrinter\Standard())->prettyPrintFile($traverser->traverse($parser->parse($source)));
    $twig->compileSource(new Twig\Source(PAGE, 'page'));
    $twig->render('page', ['items' => $items]);
}

one_round($parser, $source, $twig, $items);
echo "ready\n";
while (($line = fgets(STDIN)) !== false) {
    [$rounds, $tracer] = explode(' ', trim($line)) + [1 => ''];
    $file = $tracer === 'xdebug' ? xdebug_start_trace() : null;
    if ($tracer === 'tideways') {
        tideways_xhprof_enable();
    }
    $start = hrtime(true);
    for ($round = 0; $round < $rounds; $round++) {
        one_round($parser, $source, $twig, $items);
    }
    $seconds = (hrtime(true) - $start) / 1e9;
    if ($tracer === 'tideways') {
        tideways_xhprof_disable();
    } elseif ($file !== null) {
        xdebug_stop_trace();
        unlink($file);
    }
    echo $seconds, "\n";
}
