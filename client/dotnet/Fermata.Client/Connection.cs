using System.Diagnostics;
using System.Globalization;
using System.Net;
using System.Security.Cryptography.X509Certificates;
using System.Text.Json;

namespace Fermata;

/// <summary>The connections to the nodes, and the rules for trying again.</summary>
internal sealed class Connection : IDisposable
{
    public static readonly JsonSerializerOptions CamelCase = new(JsonSerializerDefaults.Web);
    public static readonly JsonSerializerOptions SnakeCase = new() { PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower };

    private readonly Uri[] _nodes;
    private readonly HttpClient _http;
    private volatile int _preferred;

    public Connection(IEnumerable<string> addresses, ClientOptions options)
    {
        _nodes = [.. addresses.Select(address => Parse(address.Trim(), needsTls: options.TlsAuthorities is not null))];
        if (_nodes.Length == 0)
        {
            throw new ArgumentException("expected at least one address, such as 127.0.0.1:7700", nameof(addresses));
        }
        Patience = options.Patience;
        // Calls have no deadline, since some wait as long as the work takes. HTTP/2's pings find a dead node.
        _http = new(Handler(options.TlsAuthorities))
        {
            Timeout = Timeout.InfiniteTimeSpan,
            DefaultRequestVersion = HttpVersion.Version20,
            DefaultVersionPolicy = HttpVersionPolicy.RequestVersionExact,
        };
        _http.DefaultRequestHeaders.Authorization = options.Token is null ? null : new("Bearer", options.Token);
    }

    public TimeSpan Patience { get; }

    /// <summary>A duration as both a query and protobuf's JSON take it.</summary>
    public static string Duration(TimeSpan time) => time.TotalSeconds.ToString("0.###", CultureInfo.InvariantCulture) + "s";

    public void Dispose() => _http.Dispose();

    /// <summary>Tries each node in turn, until patience after the first failure has run out.</summary>
    public async Task<byte[]> PostAsync(string path, ReadOnlyMemory<byte> body, TimeSpan patience, CancellationToken cancellation)
    {
        var (index, backoff, sinceFailure) = (_preferred, new Backoff(), new Stopwatch());
        FermataException? telling = null;
        for (var attempt = 1; ; attempt++)
        {
            try
            {
                return await PostAsync(_nodes[index], path, body, cancellation).ConfigureAwait(false);
            }
            catch (FermataException error) when (error.IsTransient)
            {
                // Report a node's refusal rather than that another node was unreachable.
                telling = error.Code is null && telling?.Code is not null ? telling : error;
            }
            sinceFailure.Start();
            _preferred = index = (index + 1) % _nodes.Length;
            if (attempt % _nodes.Length == 0)
            {
                var (left, pause) = (patience - sinceFailure.Elapsed, backoff.Next());
                if (left <= TimeSpan.Zero)
                {
                    throw telling;
                }
                await Task.Delay(pause < left ? pause : left, cancellation).ConfigureAwait(false);
            }
        }
    }

    private async Task<byte[]> PostAsync(Uri node, string path, ReadOnlyMemory<byte> body, CancellationToken cancellation)
    {
        try
        {
            using var content = new ReadOnlyMemoryContent(body);
            using var response = await _http.PostAsync(new Uri(node, path), content, cancellation).ConfigureAwait(false);
            var answer = await response.Content.ReadAsByteArrayAsync(cancellation).ConfigureAwait(false);
            return response.IsSuccessStatusCode ? answer : throw FermataException.Of(node, response.StatusCode, answer);
        }
        // A connection that takes too long is reported as a cancellation.
        catch (Exception error) when (error is HttpRequestException or IOException or OperationCanceledException)
        {
            cancellation.ThrowIfCancellationRequested();
            throw new FermataException($"cannot reach {node}: {error.GetBaseException().Message}", null, null, error);
        }
    }

    private static Uri Parse(string address, bool needsTls)
    {
        var scheme = needsTls || address.StartsWith("https://", StringComparison.Ordinal) ? "https" : "http";
        var authority = address.Split("://")[^1].TrimEnd('/');
        return authority.Contains(':') && Uri.TryCreate($"{scheme}://{authority}/", UriKind.Absolute, out var node)
            ? node
            : throw new ArgumentException($"expected an address such as 127.0.0.1:7700, not \"{address}\"", nameof(address));
    }

    private static SocketsHttpHandler Handler(X509Certificate2Collection? authorities)
    {
        var handler = new SocketsHttpHandler
        {
            UseProxy = false,
            AllowAutoRedirect = false,
            EnableMultipleHttp2Connections = true,
            ConnectTimeout = TimeSpan.FromSeconds(2),
            KeepAlivePingDelay = TimeSpan.FromSeconds(5),
            KeepAlivePingTimeout = TimeSpan.FromSeconds(10),
        };
        if (authorities is not null)
        {
            handler.SslOptions.CertificateChainPolicy = new()
            {
                TrustMode = X509ChainTrustMode.CustomRootTrust,
                RevocationMode = X509RevocationMode.NoCheck,
            };
            handler.SslOptions.CertificateChainPolicy.CustomTrustStore.AddRange(authorities);
        }
        return handler;
    }
}
