<?php

// Symfony's kernel and router, as Debian has them. Each route runs a function that no other does.

use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\HttpFoundation\{Request, RequestStack, Response};
use Symfony\Component\HttpKernel\Controller\ControllerResolver;
use Symfony\Component\HttpKernel\EventListener\RouterListener;
use Symfony\Component\HttpKernel\HttpKernel;
use Symfony\Component\Routing\{RequestContext, Route, RouteCollection};
use Symfony\Component\Routing\Matcher\UrlMatcher;

require '/usr/share/php/Symfony/Component/HttpKernel/autoload.php';
require '/usr/share/php/Symfony/Component/Routing/autoload.php';
require __DIR__ . '/../route_work.php';

work_for_all();
$routes = new RouteCollection();
$routes->add('search', new Route('/users/search', ['_controller' => fn () => new Response(work_for_search())]));
$routes->add('user', new Route('/users/{name}', ['_controller' => fn () => new Response(work_for_user())]));
$routes->add('file', new Route('/files/{year}/{name}.pdf', ['_controller' => fn () => new Response(work_for_file())]));
$routes->add('hang', new Route('/hang/{name}', ['_controller' => fn () => new Response((string) sleep(60))]));
$events = new EventDispatcher();
$events->addSubscriber(new RouterListener(new UrlMatcher($routes, new RequestContext()), new RequestStack()));
(new HttpKernel($events, new ControllerResolver()))->handle(Request::createFromGlobals())->send();
