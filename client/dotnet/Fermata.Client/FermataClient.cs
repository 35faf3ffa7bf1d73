using System.Diagnostics;
using System.Text.Json;

namespace Fermata;

/// <summary>
/// A connection to a cluster, which threads may share. Calls go to one node until it fails, and then to the next. A call that
/// fails throws a <see cref="FermataException"/>.
/// </summary>
/// <param name="addresses">Each is <c>HOST:PORT</c>, or <c>https://HOST:PORT</c> for TLS.</param>
/// <param name="options">The token, the authorities and the patience.</param>
public sealed class FermataClient(IEnumerable<string> addresses, ClientOptions? options = null) : IDisposable
{
    private readonly Connection _connection = new(addresses, options ?? new());

    /// <summary>Takes the addresses with commas between.</summary>
    public FermataClient(string addresses = "127.0.0.1:7700", ClientOptions? options = null)
        : this(addresses.Split(','), options)
    {
    }

    /// <summary>Returns once the message is durable or, on a two-way port, with its reply.</summary>
    public async Task<Publication> PublishAsync(
        string application, string port, Body body, PublishOptions? options = null, CancellationToken cancellationToken = default)
    {
        options ??= new();
        var hasKey = !string.IsNullOrEmpty(options.IdempotencyKey);
        var request = new
        {
            application,
            port,
            body = body.Bytes,
            idempotencyKey = hasKey ? options.IdempotencyKey : Guid.NewGuid().ToString("N"),
            fileName = options.FileName ?? "",
            replyTimeout = Connection.Duration(options.ReplyTimeout),
            traceparent = options.Traceparent ?? Activity.Current?.Id ?? "",
        };
        // Unlike `/ports`, this route cannot confuse a reply's status with a refusal.
        var answer = await _connection
            .PostAsync("fermata.v1.MessageService/Publish", JsonSerializer.SerializeToUtf8Bytes(request), _connection.Patience, cancellationToken)
            .ConfigureAwait(false);
        var (id, isDuplicate, reply) = JsonSerializer.Deserialize<PublishJson>(answer, Connection.CamelCase)!;
        // With a key that was made here, a duplicate can only be this call's own retry.
        return new(id, isDuplicate && hasKey, reply is null ? null : new(reply.Status, new(reply.Body, reply.ContentType), reply.Headers));
    }

    /// <summary>Publishes to a two-way port, and returns its reply.</summary>
    /// <exception cref="InvalidOperationException">The port is one-way. The message has been published.</exception>
    public async Task<Reply> RequestAsync(
        string application, string port, Body body, PublishOptions? options = null, CancellationToken cancellationToken = default)
    {
        var publication = await PublishAsync(application, port, body, options, cancellationToken).ConfigureAwait(false);
        return publication.Reply
            ?? throw new InvalidOperationException($"{publication.Id} has been published, but {application}/{port} is not `two_way`");
    }

    /// <summary>A worker for a <c>send: worker</c> port. Whichever node it reaches, it gets work from all.</summary>
    public Worker Worker(string application, string port, WorkerOptions? options = null) =>
        new(_connection, application, port, options ?? new());

    /// <summary>Closes the connections. Stop its workers first.</summary>
    public void Dispose() => _connection.Dispose();

    private sealed record PublishJson(string Id, bool Duplicate, ReplyJson? Reply);

    private sealed record ReplyJson(int Status, string ContentType, byte[] Body, Dictionary<string, string> Headers);
}
