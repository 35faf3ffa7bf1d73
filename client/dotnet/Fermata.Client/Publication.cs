namespace Fermata;

/// <summary>What may go with a message that is published.</summary>
public sealed record PublishOptions
{
    /// <summary>
    /// A repeat with the same key publishes nothing. Without one, the client makes one for its own retries. Give your own to
    /// make it just as safe to call again after an error or a crash.
    /// </summary>
    public string? IdempotencyKey { get; init; }

    /// <summary>The message's <c>FileName</c> property.</summary>
    public string? FileName { get; init; }

    /// <summary>How long to wait for the reply of a two-way port.</summary>
    public TimeSpan ReplyTimeout { get; init; } = TimeSpan.FromSeconds(60);

    /// <summary>The W3C trace to publish in. By default, that of the current activity.</summary>
    public string? Traceparent { get; init; }
}

/// <summary>A message is durable.</summary>
/// <param name="Id">Its id.</param>
/// <param name="IsDuplicate">Whether your key had been used before, so that this is the first answer again.</param>
/// <param name="Reply">What a two-way port has answered with.</param>
public sealed record Publication(string Id, bool IsDuplicate, Reply? Reply);

/// <summary>The answer to a message at a two-way port.</summary>
/// <param name="Status">An HTTP status. It is the application's own, so none is an exception.</param>
/// <param name="Body">Empty if it has none.</param>
/// <param name="Headers">Those that the application has set.</param>
public sealed record Reply(int Status, Body Body, IReadOnlyDictionary<string, string> Headers);
