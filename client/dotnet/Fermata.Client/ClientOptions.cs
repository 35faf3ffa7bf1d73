using System.Security.Cryptography.X509Certificates;

namespace Fermata;

/// <summary>How a <see cref="FermataClient"/> reaches its cluster.</summary>
public sealed record ClientOptions
{
    /// <summary>The token to send, if the nodes have tokens.</summary>
    public string? Token { get; init; }

    /// <summary>The authorities to trust in place of the system's. With them, every address uses TLS.</summary>
    public X509Certificate2Collection? TlsAuthorities { get; init; }

    /// <summary>For how long after its first transient failure a call is tried again.</summary>
    public TimeSpan Patience { get; init; } = TimeSpan.FromSeconds(30);

    /// <summary>Leaves the token out, so that no log gets it.</summary>
    public override string ToString() => $"{nameof(ClientOptions)} {{ Patience = {Patience} }}";
}
