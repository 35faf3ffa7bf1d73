using System.Net;
using System.Text.Json;

namespace Fermata;

/// <summary>A call has failed.</summary>
public sealed class FermataException : Exception
{
    internal FermataException(string message, HttpStatusCode? status, string? code, Exception? cause = null)
        : base(code is null || message.StartsWith(code, StringComparison.Ordinal) ? message : $"{code}: {message}", cause)
    {
        Status = status;
        Code = code;
    }

    /// <summary>The HTTP status, or null if nothing answered.</summary>
    public HttpStatusCode? Status { get; }

    /// <summary>Fermata's own code, such as <c>Malformed</c>, or null if no node answered.</summary>
    public string? Code { get; }

    /// <summary>Whether the trouble is with the cluster or the network, and so may pass.</summary>
    public bool IsTransient => Code is null
        ? (int?)Status is null or 429 or 502 or 503 or 504
        : (int?)Status is 429 or 503 && Code != "PortStopped";

    /// <summary>Reads a problem document, or whatever a proxy has answered with instead.</summary>
    internal static FermataException Of(Uri node, HttpStatusCode status, byte[] body)
    {
        try
        {
            if (JsonSerializer.Deserialize<Problem>(body, Connection.CamelCase) is { Code: { } code, Detail: { } detail })
            {
                return new(detail, status, code);
            }
        }
        catch (JsonException)
        {
            // It is not from a node.
        }
        return new($"{node} has answered with {(int)status} {status}", status, null);
    }

    private sealed record Problem(string? Code, string? Detail);
}
