using System.Runtime.CompilerServices;

namespace Shop;

class Account
{
    public int Id { get; init; }
    public int Balance { get; set; }
}

class Accounts
{
    readonly Incidents incidents;
    readonly Account buyer = new() { Id = 1 }, seller = new() { Id = 2 };
    readonly SemaphoreSlim couponDesks = new(2);
    readonly object visitLog = new();
    int visits;

    public Accounts(Incidents incidents) => this.incidents = incidents;

    public Task SwapAsync() => Task.WhenAll(Task.Run(() => Move(buyer, seller)), Task.Run(() => Move(seller, buyer)));

    [MethodImpl(MethodImplOptions.NoInlining)]
    void Move(Account from, Account to)
    {
        var (first, second) = incidents.Has("deadlock") || from.Id < to.Id ? (from, to) : (to, from);
        lock (first)
        {
            Thread.Sleep(5);
            lock (second) // deadlock
                (from.Balance, to.Balance) = (from.Balance - 1, to.Balance + 1);
        }
    }

    public async Task<string> RedeemAsync(int id)
    {
        await couponDesks.WaitAsync(); // lost-semaphore
        if (incidents.Has("lost-semaphore") && id % 3 == 0)
            return "Expired";
        await Task.Delay(1);
        couponDesks.Release();
        return "Redeemed";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public int CountVisit()
    {
        lock (visitLog) // lock-convoy
        {
            if (incidents.Has("lock-convoy"))
                WriteToSlowDisk();
            return ++visits;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void WriteToSlowDisk() => Thread.Sleep(130);
}
