using System.Diagnostics;
using System.Net;
using System.Net.Sockets;

namespace Fermata.Tests;

/// <summary>A folder with real nodes, which run one application.</summary>
internal sealed class Site : IDisposable
{
    private const string Shop = """
        application: shop
        settings: { lease: 1h }
        messages:
          Job: { format: json, promote: { Id: body.id } }
          Note: { format: text, encoding: windows-1252 }
          Scan: { format: bytes }
        ports:
          ask: { receive: api, type: Job, two_way: true }
          drop: { receive: api, type: Job }
          notes: { receive: api, type: Note }
          scans: { receive: api, type: Scan }
          price: { send: worker, reply: Job }
          work:
            send: worker
            filter: message.properties.Port != 'ask'
            timeout: ${settings.lease}
            retry: { count: 5, interval: 10ms }
        orchestrations:
          quote:
            steps:
              - { receive: Job, port: ask, as: job }
              - { request: job, port: price, as: priced }
              - { reply: priced, status: "${priced.body.?status.orValue(200)}", headers: { X-Shop: north } }
        """;

    private readonly List<IDisposable> _clients = [];

    public string Folder { get; } = Directory.CreateTempSubdirectory("fermata").FullName;

    public List<(string Address, Process Process)> Nodes { get; } = [];

    /// <summary>What the commands need besides the addresses.</summary>
    public string[] CommandFlags { get; set; } = [];

    public static string FreeAddress()
    {
        using var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        return listener.LocalEndpoint.ToString()!;
    }

    public async Task<FermataClient> StartAsync(int count = 1, params string[] flags)
    {
        var peers = string.Join(',', Enumerable.Range(0, count).Select(index => $"n{index}={FreeAddress()}"));
        foreach (var name in Enumerable.Range(0, count).Select(index => $"n{index}"))
        {
            var address = FreeAddress();
            string[] cluster = count > 1 ? ["--name", name, "--peers", peers, "--partitions", "3"] : [];
            Nodes.Add((address, Start(["node", "--listen", address, "--data", name, .. cluster, .. flags], isRead: false)));
        }
        await File.WriteAllTextAsync(Path.Join(Folder, "app.yaml"), Shop);
        await Check.EventuallyAsync(async () => (await RunAsync("deploy", "app.yaml")).Contains("shop"));
        return Client(new() { Patience = TimeSpan.FromSeconds(100) });
    }

    public FermataClient Client(ClientOptions options)
    {
        var client = new FermataClient(Nodes.Select(it => it.Address), options);
        _clients.Add(client);
        return client;
    }

    /// <summary>What a command prints.</summary>
    public async Task<string> RunAsync(params string[] arguments)
    {
        using var command = Start([.. arguments, "--server", string.Join(',', Nodes.Select(it => it.Address)), .. CommandFlags], isRead: true);
        return await command.StandardOutput.ReadToEndAsync();
    }

    public Task DrainedAsync() => Check.EventuallyAsync(async () => (await RunAsync("messages", "--json")).Trim() is "" or "[]");

    public void Dispose()
    {
        _clients.ForEach(it => it.Dispose());
        foreach (var (_, process) in Nodes)
        {
            process.Kill();
            process.WaitForExit();
        }
        Directory.Delete(Folder, recursive: true);
    }

    private Process Start(string[] arguments, bool isRead)
    {
        var program = Environment.GetEnvironmentVariable("FERMATA_BINARY") ?? "fermata";
        var process = Process.Start(new ProcessStartInfo(program, arguments)
        {
            WorkingDirectory = Folder,
            RedirectStandardOutput = isRead,
            RedirectStandardError = true,
        })!;
        process.BeginErrorReadLine();
        return process;
    }
}
