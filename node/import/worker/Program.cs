// Runs the .NET code of the application, for its port `dotnet`.
//
//   dotnet run                     works for the node in FERMATA_SERVER
//   dotnet run -- map NAME FILE    prints what a map makes of a file; several are its several sources

using System.Globalization;
using System.Runtime.InteropServices;

using Fermata;

using Imported;

// The .NET Framework's en-US, whatever this machine has.
var culture = (CultureInfo)CultureInfo.InvariantCulture.Clone();
culture.NumberFormat.CurrencySymbol = "$";
culture.DateTimeFormat.ShortDatePattern = "M/d/yyyy";
culture.DateTimeFormat.LongDatePattern = "dddd, MMMM d, yyyy";
culture.DateTimeFormat.ShortTimePattern = "h:mm tt";
culture.DateTimeFormat.LongTimePattern = "h:mm:ss tt";
culture.DateTimeFormat.Calendar.TwoDigitYearMax = 2029;
CultureInfo.DefaultThreadCurrentCulture = CultureInfo.CurrentCulture = culture;

if (args is ["map", var name, _, ..])
{
    try
    {
        using var output = Console.OpenStandardOutput();
        output.Write(Maps.Run(name, Maps.Read(args[2..])));
        return 0;
    }
    catch (Exception error)
    {
        await Console.Error.WriteLineAsync($"error: {Describe(error)}");
        return 1;
    }
}
if (args.Length > 0)
{
    await Console.Error.WriteLineAsync("usage: dotnet run [-- map NAME FILE...]");
    return 2;
}

using var stop = new CancellationTokenSource();
using var interrupt = PosixSignalRegistration.Create(PosixSignal.SIGINT, Stop);
using var terminate = PosixSignalRegistration.Create(PosixSignal.SIGTERM, Stop);

var servers = Environment.GetEnvironmentVariable("FERMATA_SERVER") ?? "127.0.0.1:7700";
using var client = new FermataClient(servers, new() { Token = Environment.GetEnvironmentVariable("FERMATA_TOKEN") });
await client.Worker("imported", "dotnet").RunAsync(HandleAsync, stop.Token);
return 0;

// An exception is a fault of the step that asked, as it was in BizTalk, so it is not retried.
static Task<Body> HandleAsync(WorkerTask task, CancellationToken cancellationToken)
{
    try
    {
        return Task.FromResult<Body>(
            task.Properties.TryGetValue("Map", out var map) ? Maps.Run(map, Maps.Read(task.Body)) : Calls.Run(task.Body.Text));
    }
    catch (Exception error)
    {
        throw new TaskFailedException(Describe(error)) { IsFinal = true };
    }
}

static string Describe(Exception error) => $"{error.GetBaseException().GetType().Name}: {error.GetBaseException().Message}";

// The tasks in hand are finished first.
void Stop(PosixSignalContext signal)
{
    signal.Cancel = true;
    stop.Cancel();
}
