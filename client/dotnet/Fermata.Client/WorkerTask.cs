using System.Diagnostics;
using System.Text;

namespace Fermata;

/// <summary>One attempt to deliver a message.</summary>
public sealed class WorkerTask
{
    // The longest that a timer takes.
    private static readonly TimeSpan s_leaseMax = TimeSpan.FromDays(24);

    private readonly Json _sent;
    private readonly Connection _connection;
    private readonly string _path;
    private readonly CancellationTokenSource _leaseEnd;
    private readonly Stopwatch _age = Stopwatch.StartNew();
    private TimeSpan _leasedUntil;

    internal WorkerTask(Json sent, Connection connection, string portPath, CancellationTokenSource leaseEnd)
    {
        (_sent, _connection, _path, _leaseEnd) = (sent, connection, $"{portPath}/{sent.Id}", leaseEnd);
        Body = new(sent.BodyBase64 ?? Encoding.UTF8.GetBytes(sent.Body ?? ""), sent.ContentType);
        Lengthen(Lease);
    }

    /// <summary>The message's id.</summary>
    public string MessageId => _sent.MessageId;

    /// <summary>The message's type.</summary>
    public string Type => _sent.Type;

    /// <summary>The message's body.</summary>
    public Body Body { get; }

    /// <summary>The message's properties, as text.</summary>
    public IReadOnlyDictionary<string, string> Properties => _sent.Properties;

    /// <summary>The same for each attempt to deliver this message, and for no other.</summary>
    public string IdempotencyKey => _sent.IdempotencyKey;

    /// <summary>Counts from 1.</summary>
    public int Attempt => _sent.Attempt;

    /// <summary>At an ordered port, a number that grows from each message of a key to the next.</summary>
    public ulong? Sequence => _sent.Sequence;

    /// <summary>The attempt fails if it has no result this long after it was handed over.</summary>
    public TimeSpan Lease => TimeSpan.FromSeconds(_sent.Lease);

    /// <summary>The W3C trace context to continue.</summary>
    public string? Traceparent => _sent.Traceparent;

    /// <summary>Keeps the task with this worker for at least this long from now.</summary>
    /// <exception cref="FermataException">With the code <c>TaskEnded</c>, if the lease is already lost.</exception>
    public async Task ExtendAsync(TimeSpan lease, CancellationToken cancellationToken = default)
    {
        await PostAsync($"extend?lease={Connection.Duration(lease)}", default, cancellationToken).ConfigureAwait(false);
        Lengthen(lease);
    }

    internal Task PostAsync(string verb, ReadOnlyMemory<byte> body, CancellationToken cancellation) =>
        _connection.PostAsync($"{_path}/{verb}", body, _connection.Patience, cancellation);

    private void Lengthen(TimeSpan lease)
    {
        lock (_age)
        {
            if (_age.Elapsed + lease > _leasedUntil)
            {
                _leasedUntil = _age.Elapsed + lease;
                _leaseEnd.CancelAfter(lease < s_leaseMax ? lease : Timeout.InfiniteTimeSpan);
            }
        }
    }

    internal sealed record Json(
        string Id,
        string MessageId,
        string Type,
        string ContentType,
        string? Body,
        byte[]? BodyBase64,
        Dictionary<string, string> Properties,
        string IdempotencyKey,
        int Attempt,
        ulong? Sequence,
        double Lease,
        string? Traceparent);
}
