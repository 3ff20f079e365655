<?php

final class Account
{
    // One visitor has several tabs open.
    public function show(): int
    {
        session_id('visitor');
        session_start(); // session-lock
        $visits = $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
        if (has_incident('session-lock')) {
            $this->loadHistory();
        }
        return $visits;
    }

    private function loadHistory(): void
    {
        usleep(210000);
    }
}
