using System.Diagnostics;
using System.Net;
using System.Text.Json;

namespace Fermata;

/// <summary>Does a task, and returns its response, or <c>default</c> for none.</summary>
/// <param name="task">The attempt.</param>
/// <param name="cancellationToken">Cancelled when the lease has run out, so that a result would be ignored.</param>
public delegate Task<Body> Handler(WorkerTask task, CancellationToken cancellationToken);

/// <summary>How a <see cref="Worker"/> runs.</summary>
public sealed record WorkerOptions
{
    /// <summary>How many tasks it has at once.</summary>
    public int Concurrency { get; init; } = 16;

    /// <summary>Takes each warning, with its cause. By default they go to standard error.</summary>
    public Action<string, Exception> Warn { get; init; } = (what, cause) =>
        Console.Error.WriteLine($"{what}: {(cause is FermataException ? cause.Message : cause)}");
}

/// <summary>Takes the messages of one port. <see cref="FermataClient.Worker"/> makes one.</summary>
public sealed class Worker
{
    // A poll is never cancelled, since a task on its way would then wait out its lease. So it is short.
    private const string PollWait = "2s";

    private readonly Connection _connection;
    private readonly string _path;
    private readonly WorkerOptions _options;

    internal Worker(Connection connection, string application, string port, WorkerOptions options)
    {
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(options.Concurrency);
        (_connection, _options) = (connection, options);
        _path = $"workers/{Uri.EscapeDataString(application)}/{Uri.EscapeDataString(port)}";
    }

    /// <summary>Calls the handler for each task, on the thread pool. It connects again for as long as it takes.</summary>
    /// <param name="handler">Your code.</param>
    /// <param name="stoppingToken">Makes it take no new tasks, finish those in hand, and return.</param>
    /// <exception cref="FermataException">It is refused, or the port does not exist for as long as the client's patience.</exception>
    public async Task RunAsync(Handler handler, CancellationToken stoppingToken = default)
    {
        var running = new List<Task>();
        try
        {
            while (!stoppingToken.IsCancellationRequested)
            {
                running.RemoveAll(it => it.IsCompleted);
                if (running.Count >= _options.Concurrency)
                {
                    await Task.WhenAny(running).ConfigureAwait(false);
                    continue;
                }
                var fetched = await FetchAsync(_options.Concurrency - running.Count, stoppingToken).ConfigureAwait(false);
                running.AddRange(fetched.Select(sent => Task.Run(() => WorkAsync(sent, handler), CancellationToken.None)));
            }
        }
        finally
        {
            await Task.WhenAll(running).ConfigureAwait(false);
        }
    }

    private async Task<WorkerTask.Json[]> FetchAsync(int room, CancellationToken stoppingToken)
    {
        var (backoff, since, told) = (new Backoff(), Stopwatch.StartNew(), "");
        while (!stoppingToken.IsCancellationRequested)
        {
            try
            {
                var path = FormattableString.Invariant($"{_path}/fetch?wait={PollWait}&max={room}");
                var answer = await _connection.PostAsync(path, default, TimeSpan.Zero, CancellationToken.None).ConfigureAwait(false);
                return JsonSerializer.Deserialize<Fetched>(answer, Connection.SnakeCase)!.Tasks;
            }
            // If the port is missing, its application may be about to be deployed.
            catch (FermataException error) when (error.IsTransient || (error.Status == HttpStatusCode.NotFound && since.Elapsed < _connection.Patience))
            {
                if (error.Message != told)
                {
                    _options.Warn("the worker cannot connect yet", error);
                }
                told = error.Message;
            }
            await Task.Delay(backoff.Next(), stoppingToken).ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        }
        return [];
    }

    private async Task WorkAsync(WorkerTask.Json sent, Handler handler)
    {
        using var leaseEnd = new CancellationTokenSource();
        var task = new WorkerTask(sent, _connection, _path, leaseEnd);
        try
        {
            var failure = await CompleteAsync(task, handler, leaseEnd.Token).ConfigureAwait(false);
            if (failure is not null)
            {
                var json = new { reason = failure.Message, final = failure.IsFinal, retry_after = failure.RetryAfter.TotalSeconds };
                await task.PostAsync("fail", JsonSerializer.SerializeToUtf8Bytes(json), leaseEnd.Token).ConfigureAwait(false);
            }
        }
        catch (FermataException error)
        {
            _options.Warn($"the result of {task.MessageId} is lost", error);
        }
        catch (OperationCanceledException)
        {
            _options.Warn($"the result of {task.MessageId} is lost", new TimeoutException("its lease has run out"));
        }
    }

    /// <summary>Runs the handler and sends its response. Returns the failure to report instead, if there is one.</summary>
    private async Task<TaskFailedException?> CompleteAsync(WorkerTask task, Handler handler, CancellationToken leaseEnd)
    {
        Body response;
        try
        {
            response = await handler(task, leaseEnd).ConfigureAwait(false);
        }
        catch (TaskFailedException failure)
        {
            return failure;
        }
        catch (Exception error) when (!leaseEnd.IsCancellationRequested || error is not OperationCanceledException)
        {
            _options.Warn($"the handler failed on {task.MessageId}", error);
            return new($"{error.GetType().Name}: {error.Message}");
        }
        try
        {
            await task.PostAsync("complete", response.Bytes, leaseEnd).ConfigureAwait(false);
            return null;
        }
        catch (FermataException error) when (error.Code == "TooLarge")
        {
            return new($"the worker's response is refused: {error.Message}") { IsFinal = true };
        }
    }

    private sealed record Fetched(WorkerTask.Json[] Tasks);
}
