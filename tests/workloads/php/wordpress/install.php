<?php

// Installs WordPress. Its arguments are the site's folder and the socket of MariaDB.

(new mysqli(null, 'root', '', '', 0, $argv[2]))->query('create database wordpress');

// It would send a mail and an HTTP request.
function wp_new_blog_notification(): void
{
}

$GLOBALS['wp_filter']['pre_http_request'][10][] = ['function' => fn () => new WP_Error(), 'accepted_args' => 0];
define('WP_INSTALLING', true);
require $argv[1] . '/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';
wp_install('Blog', 'admin', 'admin@example.com', true, '', 'a long test phrase');
foreach (['first', 'second'] as $name) {
    wp_insert_post(['post_title' => $name, 'post_status' => 'publish', 'post_date' => '2026-01-02 03:04:05']);
}
wp_insert_post(['post_title' => 'About', 'post_status' => 'publish', 'post_type' => 'page']);
$GLOBALS['wp_rewrite']->set_permalink_structure('/%year%/%monthnum%/%postname%/');
delete_option('rewrite_rules');
