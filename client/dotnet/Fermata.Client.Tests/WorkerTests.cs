using System.Collections.Concurrent;

namespace Fermata.Tests;

internal static class WorkerTests
{
    /// <summary>Runs a worker for as long as <paramref name="during"/> takes.</summary>
    private static async Task ServeAsync(FermataClient client, string port, Handler handler, Func<Task> during, int concurrency = 16)
    {
        using var stop = new CancellationTokenSource();
        var running = client.Worker("shop", port, new() { Concurrency = concurrency, Warn = (_, _) => { } }).RunAsync(handler, stop.Token);
        await await Task.WhenAny(running, during());
        await stop.CancelAsync();
        await running;
    }

    public static async Task ARequestIsAnsweredWithTheApplicationsOwnStatus(Site site)
    {
        var client = await site.StartAsync();
        var job = $$"""{"id": "å", "status": 503, "padding": "{{new string('x', 5 << 20)}}"}""";
        await ServeAsync(client, "price", (task, _) =>
        {
            Check.Equal(("Job", "å", 1, null, 30), (task.Type, task.Properties["Id"], task.Attempt, task.Sequence, task.Lease.TotalSeconds));
            return Task.FromResult<Body>(task.Body.Text);
        }, async () =>
        {
            var reply = await client.RequestAsync("shop", "ask", job);
            Check.Equal((503, true, "north"), (reply.Status, reply.Body.Text == job, reply.Headers.Single().Value));
        });
    }

    public static async Task ABodyComesExactlyAndReadsByItsCharset(Site site)
    {
        var client = await site.StartAsync();
        var bodies = new ConcurrentDictionary<string, Body>();
        await client.PublishAsync("shop", "notes", new byte[] { 0x80, 0xE5 });
        await client.PublishAsync("shop", "scans", new byte[] { 0, 0xFF, 0xFE });
        await ServeAsync(client, "work", (task, _) => Task.FromResult(bodies[task.Type] = task.Body), site.DrainedAsync);
        Check.Equal(("€å", "80E5"), (bodies["Note"].Text, Convert.ToHexString(bodies["Note"].Bytes.Span)));
        Check.Equal("00FFFE", Convert.ToHexString(bodies["Scan"].Bytes.Span));
    }

    public static async Task FailuresAreRetriedUnderOneKeyUntilOneIsFinal(Site site)
    {
        var (client, keys) = (await site.StartAsync(), new ConcurrentBag<string>());
        var id = (await client.PublishAsync("shop", "drop", "{}")).Id;
        await ServeAsync(client, "work", (task, _) =>
        {
            keys.Add(task.IdempotencyKey);
            throw task.Attempt switch
            {
                1 => new TaskFailedException("busy") { RetryAfter = TimeSpan.FromMilliseconds(50) },
                2 => new IOException("no file \uDCFF"),
                3 => new TaskCanceledException(),
                _ => new TaskFailedException("no such customer") { IsFinal = true },
            };
        }, () => Check.EventuallyAsync(async () => (await site.RunAsync("message", id)).Contains("no such customer (4 attempts)")));
        Check.Equal((4, 1), (keys.Count, keys.Distinct().Count()));
    }

    public static async Task AResponseThatIsTooLargeFailsForGood(Site site)
    {
        var client = await site.StartAsync(1, "--max-message", "1KiB");
        await ServeAsync(client, "price", (_, _) => Task.FromResult<Body>(new byte[8 << 20]), async () =>
            Check.Holds((await Check.ThrowsAsync<FermataException>(client.RequestAsync("shop", "ask", "{}"))).Message, "TooLarge"));
    }

    public static async Task AnExtendedLeaseOutlastsALaterOneWhoseHandlerIsCancelled(Site site)
    {
        var client = await site.StartAsync();
        await site.RunAsync("deploy", "app.yaml", "--set", "lease=3s");
        var (attempts, retried) = (new ConcurrentQueue<string>(), new TaskCompletionSource());
        await client.PublishAsync("shop", "drop", """{"id": "long"}""");
        await ServeAsync(client, "work", async (task, leaseEnd) =>
        {
            attempts.Enqueue($"{task.Properties["Id"]} {task.Attempt}");
            if (task.Properties["Id"] == "long")
            {
                await task.ExtendAsync(TimeSpan.FromMinutes(10), leaseEnd);
                await client.PublishAsync("shop", "drop", """{"id": "late"}""", cancellationToken: leaseEnd);
                await retried.Task.WaitAsync(leaseEnd);
            }
            else if (task.Attempt == 1)
            {
                await Task.Delay(Timeout.Infinite, leaseEnd);
            }
            retried.TrySetResult();
            return default;
        }, site.DrainedAsync, concurrency: 2);
        Check.Equal("long 1, late 1, late 2", string.Join(", ", attempts));
    }

    public static async Task AWorkerThatStopsFinishesItsTasksAndTakesNoMore(Site site)
    {
        var (client, taken) = (await site.StartAsync(), 0);
        await Task.WhenAll(Enumerable.Range(0, 5).Select(_ => client.PublishAsync("shop", "drop", "{}")));
        using var stop = new CancellationTokenSource();
        await client.Worker("shop", "work", new() { Concurrency = 2 }).RunAsync(
            async (_, _) =>
            {
                await (Interlocked.Increment(ref taken) == 2 ? stop.CancelAsync() : Check.EventuallyAsync(() => Task.FromResult(stop.IsCancellationRequested)));
                return default;
            },
            stop.Token);
        var attempts = new ConcurrentBag<int>();
        await ServeAsync(client, "work", (task, _) =>
        {
            attempts.Add(task.Attempt);
            return Task.FromResult<Body>(default);
        }, site.DrainedAsync);
        Check.Equal((2, "111"), (taken, string.Concat(attempts)));
    }

    public static async Task AnUnknownPortIsRefused(Site site)
    {
        await site.StartAsync();
        var running = site.Client(new() { Patience = TimeSpan.Zero }).Worker("shop", "no/where").RunAsync((task, _) => Task.FromResult(task.Body));
        Check.Holds((await Check.ThrowsAsync<FermataException>(running)).Message, "no/where");
    }
}
