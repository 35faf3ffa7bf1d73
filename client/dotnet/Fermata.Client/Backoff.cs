namespace Fermata;

/// <summary>Pauses that grow. Jitter keeps the clients of a restarted node from returning together.</summary>
internal sealed class Backoff
{
    private double _seconds = 0.02;

    public TimeSpan Next()
    {
        var pause = TimeSpan.FromSeconds(_seconds * (1 + Random.Shared.NextDouble()) / 2);
        _seconds = Math.Min(2 * _seconds, 1);
        return pause;
    }
}
