<?php

use Illuminate\Http\Request;
use Illuminate\Support\Facades\DB;

$app = require __DIR__ . '/app.php';

function list_one_by_one(int $count): int
{
    $sum = 0;
    for ($id = 1; $id <= $count; $id++) {
        $sum += Product::find($id)->price; // a query for each
    }
    return $sum;
}

function hold_catalog(): int
{
    $catalog = Product::all();
    sleep(60);
    return count($catalog);
}

$router = $app['router'];
$router->get('install', fn () => (string) DB::unprepared(
    "create table products as select id, id % 97 as price, md5(id::text) as name from generate_series(1, 5000) id;
     create index on products (id)"
));
$router->get('products/{slug}', fn () => Product::find(7)->name);
$router->get('cart/{count}', fn (int $count) => list_one_by_one($count));
$router->get('report/{name}', fn () => count(DB::select('select pg_sleep(0.3)')));
$router->get('catalog', fn () => hold_catalog());

$kernel = $app->make(ShopKernel::class);
$response = $kernel->handle($request = Request::capture());
$response->send();
$kernel->terminate($request, $response);
