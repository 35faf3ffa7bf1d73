using System.Net;
using System.Security.Cryptography;
using System.Security.Cryptography.X509Certificates;

namespace Fermata.Tests;

internal static class ClientTests
{
    private const string Job = """{"id": 1}""";

    public static async Task AKeyPublishesOnce(Site site)
    {
        var client = await site.StartAsync();
        var options = new PublishOptions { IdempotencyKey = "ordre-æ" };
        var (first, second) = (await client.PublishAsync("shop", "drop", Job, options), await client.PublishAsync("shop", "drop", Job, options));
        Check.Equal((false, first with { IsDuplicate = true }), (first.IsDuplicate, second));
        Check.Equal("KeyReused", (await Check.ThrowsAsync<FermataException>(client.PublishAsync("shop", "drop", "{}", options))).Code);
    }

    public static async Task ARefusalHasItsCodeAndIsNotRetried(Site site)
    {
        var client = await site.StartAsync(1, "--max-message", "1KiB");
        async Task<FermataException> Refusal(string port, Body body) => await Check.ThrowsAsync<FermataException>(client.PublishAsync("shop", port, body));
        var malformed = await Refusal("drop", "{");
        Check.Equal(("Malformed", HttpStatusCode.BadRequest), (malformed.Code, malformed.Status));
        Check.Equal("NotFound", (await Refusal("../nowhere", Job)).Code);
        Check.Equal("TooLarge", (await Refusal("scans", new byte[64 << 20])).Code);
        await site.RunAsync("port", "stop", "shop/drop");
        Check.Equal("PortStopped", (await Refusal("drop", Job)).Code);
    }

    public static async Task AWaitEndsByItsTimeoutOrItsToken(Site site)
    {
        var client = await site.StartAsync();
        var asked = client.RequestAsync("shop", "ask", Job, new() { ReplyTimeout = TimeSpan.FromMilliseconds(50) });
        Check.Equal("ReplyTimeout", (await Check.ThrowsAsync<FermataException>(asked)).Code);
        using var soon = new CancellationTokenSource(50);
        await Check.ThrowsAsync<OperationCanceledException>(client.RequestAsync("shop", "ask", Job, cancellationToken: soon.Token));
        Check.Holds((await Check.ThrowsAsync<InvalidOperationException>(client.RequestAsync("shop", "drop", Job))).Message, "two_way");
    }

    public static async Task AnAddressThatIsWrongOrDeadIsReported(Site _)
    {
        await Check.ThrowsAsync<ArgumentException>(Task.Run(() => new FermataClient("no port")));
        var address = Site.FreeAddress();
        using var client = new FermataClient(address, new() { Patience = TimeSpan.Zero });
        var error = await Check.ThrowsAsync<FermataException>(client.PublishAsync("shop", "drop", Job));
        Check.Equal((true, null), (error.IsTransient, error.Code));
        Check.Holds(error.Message, address);
    }

    public static async Task ASecuredNodeTakesItsAuthorityAndAToken(Site site)
    {
        const string Token = "0d93a1c47be25f68c0a9d3e4";
        using var key = ECDsa.Create(ECCurve.NamedCurves.nistP256);
        var (request, names) = (new CertificateRequest("CN=node", key, HashAlgorithmName.SHA256), new SubjectAlternativeNameBuilder());
        names.AddIpAddress(IPAddress.Loopback);
        request.CertificateExtensions.Add(names.Build());
        using var certificate = request.CreateSelfSigned(DateTimeOffset.Now.AddDays(-1), DateTimeOffset.Now.AddDays(1));
        File.WriteAllText(Path.Join(site.Folder, "cert"), certificate.ExportCertificatePem());
        File.WriteAllText(Path.Join(site.Folder, "key"), key.ExportPkcs8PrivateKeyPem());
        File.WriteAllText(Path.Join(site.Folder, "tokens"), $"ada: {{ token: {Token}, roles: [admin] }}");
        site.CommandFlags = ["--tls-ca", "cert", "--token", Token];
        await site.StartAsync(1, "--tls-cert", "cert", "--tls-key", "key", "--tokens", "tokens");

        var trusting = new ClientOptions { TlsAuthorities = [certificate], Token = Token };
        Check.Holds((await site.Client(trusting).PublishAsync("shop", "drop", Job)).Id, "msg_");
        Check.Equal(false, trusting.ToString().Contains(Token));
        var stranger = site.Client(trusting with { Token = null }).Worker("shop", "work").RunAsync((task, _) => Task.FromResult(task.Body));
        Check.Equal("Unauthenticated", (await Check.ThrowsAsync<FermataException>(stranger)).Code);
        var wary = site.Client(trusting with { TlsAuthorities = [], Patience = TimeSpan.Zero });
        Check.Holds((await Check.ThrowsAsync<FermataException>(wary.PublishAsync("shop", "drop", Job))).Message, "certificate");
    }

    public static async Task RequestsAndTheirWorkerFailOverUnderOneKey(Site site)
    {
        var client = await site.StartAsync(3);
        using var stop = new CancellationTokenSource();
        var running = client.Worker("shop", "price", new() { Warn = (_, _) => { } }).RunAsync(
            (task, _) =>
            {
                // Each node leads a partition, and the client has begun with this one.
                if (task.Properties["Id"] == "10")
                {
                    site.Nodes[0].Process.Kill();
                }
                return Task.FromResult(task.Body);
            },
            stop.Token);
        var jobs = Enumerable.Range(0, 30).Select(id => $$"""{"id": {{id}}}""").ToList();
        var replies = await Task.WhenAll(jobs.Select(job => client.RequestAsync("shop", "ask", job)));
        Check.Equal(string.Concat(jobs), string.Concat(replies.Select(it => it.Body.Text)));
        Check.Equal(30, (await site.RunAsync("instances", "--state", "completed", "--json")).Split("\"orchestration\"").Length - 1);
        await stop.CancelAsync();
        await running;
    }
}
