namespace Fermata;

/// <summary>Throw it from a handler to fail the task. Any other exception is logged, and retried as the port says.</summary>
/// <param name="reason">What an operator will read.</param>
public sealed class TaskFailedException(string reason) : Exception(reason)
{
    /// <summary>Whether the delivery fails at once, with no retry.</summary>
    public bool IsFinal { get; init; }

    /// <summary>The next attempt comes no sooner than this.</summary>
    public TimeSpan RetryAfter { get; init; }
}
