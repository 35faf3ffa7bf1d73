// Prices the orders of app.yaml.

using System.Runtime.InteropServices;
using System.Text.Json;
using System.Text.Json.Nodes;

using Fermata;

using var stop = new CancellationTokenSource();
using var interrupt = PosixSignalRegistration.Create(PosixSignal.SIGINT, Stop);
using var terminate = PosixSignalRegistration.Create(PosixSignal.SIGTERM, Stop);

var servers = Environment.GetEnvironmentVariable("FERMATA_SERVER") ?? "127.0.0.1:7700";
using var client = new FermataClient(servers, new() { Token = Environment.GetEnvironmentVariable("FERMATA_TOKEN") });
await client.Worker("starter", "pricing").RunAsync(PriceAsync, stop.Token);

static Task<Body> PriceAsync(WorkerTask task, CancellationToken cancellationToken)
{
    var order = JsonNode.Parse(task.Body.Text);
    if ((decimal?)order?["quantity"] is not (> 0 and var quantity))
    {
        throw new TaskFailedException("the quantity must be above 0") { IsFinal = true };
    }
    return Task.FromResult<Body>(JsonSerializer.Serialize(new { order = order["id"], total = quantity * 25 }));
}

// The tasks in hand are finished first.
void Stop(PosixSignalContext signal)
{
    signal.Cancel = true;
    stop.Cancel();
}
