<?php
// It never touches $_SERVER, so PHP notes neither the request's address there nor its time.

sleep(600);
